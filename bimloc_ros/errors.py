"""The one exception that the package raises on purpose."""


class BimlocError(Exception):
    """A fault that the user can mend. Its message is one line that names the cause."""
