"""Which things are joined to which."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def groups_of(count: int, firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """A number for each of `count` things, shared by those that links from `firsts` to `seconds` join."""
    links = coo_array((np.ones(len(firsts), bool), (firsts, seconds)), (count, count))
    return connected_components(links, directed=False)[1]
