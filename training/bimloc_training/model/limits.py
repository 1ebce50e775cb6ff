"""The sizes past which a model is refused before it can exhaust time or memory."""

from bimloc_ros.errors import BimlocError

FILE_BYTES = 2_000_000_000  # Unzipped.
TRIANGLES = 10_000_000
FLOOR_AREA_M2 = 250_000
SPAN_M = 2_000


def check(amount: float, limit: int, what: str, remedy: str = "export one building or wing at a time") -> None:
    if amount > limit:
        raise BimlocError(f"the model has {amount:,.0f} {what}, over the limit of {limit:,}; {remedy}")
