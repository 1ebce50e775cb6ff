"""How far an error reaches into a covariance's ellipsoid."""

import numpy as np

CHI2_95 = 7.815  # The squared Mahalanobis radius of the 95% ellipsoid in three dimensions.


def squared_mahalanobis(offsets: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    return (offsets * np.linalg.solve(covariances, offsets[..., None])[..., 0]).sum(axis=-1)
