"""The effect methods by name. Each is imported only when it is used."""

from collections.abc import Callable, Mapping
from inspect import signature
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


def load_method(name: str, options: Mapping[str, object]) -> Callable[..., Effect]:
    if name not in METHODS:
        raise DataError(f"There is no method {name!r}. The methods are {quoted(METHODS)}.")
    method = resolve_name(METHODS[name])
    try:
        signature(method).bind_partial(**options)
    except TypeError as error:
        raise DataError(f"The method {name!r} {error}. Check the spelling.") from None
    return method
