"""The effect methods by name. Each is imported only when it is used."""

from collections.abc import Callable
from pkgutil import resolve_name

from pycausal_iv.errors import DataError, quoted
from pycausal_iv.results import Effect

# A method takes a Dataset, `level`, `seed` and any options of its own.
METHODS = {
    "auto": "pycausal_iv.instruments.search:estimate",
    "search": "pycausal_iv.instruments.search:estimate",
    "divvae": "pycausal_iv.divvae.estimator:estimate",
    "divvae_paper": "pycausal_iv.divvae.estimator:estimate_as_published",
    "ols": "pycausal_iv.baselines.ols:estimate",
    "tsls": "pycausal_iv.baselines.tsls:estimate",
    "ortho_iv": "pycausal_iv.baselines.ortho_iv:estimate",
}


def load_method(name: str) -> Callable[..., Effect]:
    if name not in METHODS:
        raise DataError(f"There is no method {name!r}. The methods are {quoted(METHODS)}.")
    return resolve_name(METHODS[name])
