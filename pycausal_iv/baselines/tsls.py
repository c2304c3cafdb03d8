"""Two-stage least squares with linear controls."""

from pycausal_iv.answers import named_answer, require_instruments
from pycausal_iv.data.dataset import Dataset
from pycausal_iv.inference.two_stage import TwoStage
from pycausal_iv.results import Effect


def estimate(data: Dataset, *, level: float, seed: int) -> Effect:
    require_instruments(data, "tsls")
    fit = TwoStage.given(
        data.matrix(data.others(data.instruments)),
        y=data.outcome.values,
        w=data.treatment.values,
        z=data.matrix(data.instruments),
        sample=data.sample,
    )
    linear = "The controls act linearly, on the instruments or on the outcome."
    return named_answer(data, fit, method="tsls", level=level, assumptions=[linear])
