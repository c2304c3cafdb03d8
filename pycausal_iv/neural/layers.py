"""Networks for a whole ensemble at once, as batched matrix products.

Tensors are (members, features, rows). With rows last, the narrow layers still vectorise.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

EVERYONE = slice(None)


class StackedNetwork(nn.Module):
    """One ReLU network per member, plus a linear path that lets straight lines be exact."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        members: int,
        width: int,
        depth: int,
        generator: torch.Generator,
    ) -> None:
        super().__init__()

        def uniform(rows: int, columns: int, fan_in: int) -> nn.Parameter:
            values = 2 * torch.rand(members, rows, columns, generator=generator) - 1
            return nn.Parameter(values / max(fan_in, 1) ** 0.5)

        sizes = list(pairwise([inputs, *[width] * depth, outputs]))
        self.weights = nn.ParameterList(uniform(after, before, before) for before, after in sizes)
        self.biases = nn.ParameterList(uniform(after, 1, before) for before, after in sizes)
        self.line = uniform(outputs, inputs, width + inputs)
        self._layers = list(zip(self.weights, self.biases, strict=True))

    def forward(self, inputs: Tensor, members: slice = EVERYONE) -> Tensor:
        def of(parameter: Tensor) -> Tensor:
            return parameter if members is EVERYONE else parameter[members]

        values = inputs
        for depth, (weight, bias) in enumerate(self._layers):
            values = torch.baddbmm(of(bias), of(weight), values.relu_() if depth else values)
        return values.baddbmm_(of(self.line), inputs)
