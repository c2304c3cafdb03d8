"""Tied-weight autoencoders with sigmoid units, as Hayete and others describe."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from pycausal_iv.neural.weights import weights_of, with_weights

LAYERS = 4
MAX_WIDTH = 100
MIN_WIDTH_PER_CODE = 4
DROPOUT = 0.2


class Autoencoders(nn.Module):
    """Several at once. Layers shrink geometrically to the code, and the decoder reuses them.

    Batches are (members, features, rows). Hidden layers are normalised by the batch until
    `keep_best` fixes their statistics.
    """

    def __init__(self, inputs: int, code: int, *, members: int, generator: torch.Generator) -> None:
        super().__init__()
        first = max(min(MAX_WIDTH, inputs // 2), MIN_WIDTH_PER_CODE * code)
        widths = np.geomspace(first, code, LAYERS)[:-1].clip(MIN_WIDTH_PER_CODE * code)
        sizes = [inputs, *widths.round().astype(int).tolist(), code]
        self.weights = nn.ParameterList(
            torch.randn(members, after, before, generator=generator) / before**0.5
            for before, after in pairwise(sizes)
        )
        outputs = [*sizes[1:-1], *sizes[-2::-1]]
        self.gains = nn.ParameterList(torch.ones(members, size, 1) for size in outputs)
        self.shifts = nn.ParameterList(torch.zeros(members, size, 1) for size in outputs)
        self.statistics: dict[int, tuple[Tensor, Tensor]] = {}
        self.frozen = False

    def saved(self) -> dict[str, Any]:
        """The state after `keep_best`."""
        return {
            "inputs": self.weights[0].shape[2],
            "code": self.weights[-1].shape[1],
            "weights": weights_of(self),
            "statistics": {k: torch.stack(pair).numpy() for k, pair in self.statistics.items()},
        }

    @classmethod
    def restored(cls, inputs: int, code: int, weights: Any, statistics: Any) -> Self:
        network = with_weights(cls(inputs, code, members=1, generator=torch.Generator()), weights)
        for layer, (centre, scale) in statistics.items():
            network.statistics[layer] = torch.tensor(centre), torch.tensor(scale)
        network.frozen = True
        return network

    def _code_weights(self) -> Tensor:
        return nn.functional.normalize(self.weights[-1], dim=2)

    def _hidden(self, layer: int, values: Tensor) -> Tensor:
        if not self.frozen:
            centre = values.mean(dim=2, keepdim=True)
            variance = (values - centre).square().mean(dim=2, keepdim=True)
            self.statistics[layer] = centre, (variance + 1e-5).rsqrt()
        centre, scale = self.statistics[layer]
        return torch.addcmul(
            self.shifts[layer], values - centre, scale * self.gains[layer]
        ).sigmoid()

    def encode(self, values: Tensor, generator: torch.Generator | None = None) -> Tensor:
        if generator is not None:
            kept = torch.rand(values.shape[1:], generator=generator, device=values.device) > DROPOUT
            values = values * (kept / (1 - DROPOUT))
        for layer in range(LAYERS - 1):
            values = self._hidden(layer, self.weights[layer] @ values)
        return self._code_weights() @ values

    def decode(self, values: Tensor) -> Tensor:
        weights = [*(self.weights[layer] for layer in range(LAYERS - 1)), self._code_weights()]
        for layer in range(LAYERS - 1):
            values = self._hidden(LAYERS - 1 + layer, weights[-1 - layer].mT @ values)
        return torch.addcmul(self.shifts[-1], weights[0].mT @ (values - 0.5), self.gains[-1])

    def forward(self, batch: Tensor, generator: torch.Generator | None) -> Tensor:
        """Squared error, plus penalties that keep the code's weights and values orthogonal."""
        code, weights = self.encode(batch, generator), self._code_weights()
        centred = code - code.mean(dim=2, keepdim=True)
        overlaps = torch.stack([weights @ weights.mT, centred @ centred.mT / batch.shape[2]])
        penalty = 2 * overlaps.triu(1).square().sum(dim=(0, 2, 3))
        return (self.decode(code) - batch).square().mean(dim=(1, 2)) + penalty

    @torch.no_grad()
    def keep_best(self, rows: Tensor, held_out: Tensor) -> float:
        """Keep only the member that fits the held-out rows best, and return its loss."""
        losses = self(rows[..., held_out], None)
        for parameter in self.parameters():
            parameter.data = parameter.data[losses.argmin(), None]
        self(rows, None)
        self.frozen = True
        return float(losses.min())
