"""A network's state as plain arrays, for saving."""

from typing import TypeVar

import numpy as np
import torch
from torch import nn

Module = TypeVar("Module", bound=nn.Module)


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: values.cpu().numpy() for name, values in network.state_dict().items()}


def with_weights(network: Module, weights: dict[str, np.ndarray]) -> Module:
    network.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return network
