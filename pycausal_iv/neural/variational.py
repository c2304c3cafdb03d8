"""Normal latents with a standard normal prior. Tensors are (members, latents, rows)."""

import torch
from pyro import distributions
from torch import Tensor

from pycausal_iv.neural.likelihoods import positive


def joint_posterior(*encoded: Tensor) -> distributions.Normal:
    """Join the outputs of independent encoders, each its means and then its raw scales."""
    means, scales = zip(*(output.chunk(2, dim=1) for output in encoded), strict=True)
    scale = positive(torch.cat(scales, dim=1) - 1)
    return distributions.Normal(torch.cat(means, dim=1), scale, False)


def draw(posterior: distributions.Normal, generator: torch.Generator | None) -> Tensor:
    """One draw that gradients pass through or, with no generator, the means."""
    mean = posterior.loc
    if generator is None:
        return mean
    noise = torch.randn(mean.shape, generator=generator, device=mean.device)
    return torch.addcmul(mean, posterior.scale, noise)


def divergence(posterior: distributions.Normal) -> Tensor:
    """The KL divergence from the prior, summed over latents and rows, for each member."""
    mean, scale = posterior.loc, posterior.scale
    return ((mean * mean + scale * scale - 1) / 2 - scale.log()).sum(dim=(1, 2))
