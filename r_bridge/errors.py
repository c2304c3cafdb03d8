"""What can go wrong in R."""


class RError(RuntimeError):
    """R raised an error, or crashed. The next call works either way."""


class RUnavailable(RError):
    """R, rpy2 or an R package is missing or cannot be loaded."""


class RWarning(UserWarning):
    """A warning that R raised."""
