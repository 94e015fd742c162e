"""Runs networks with PyTorch: on CUDA in half precision, and on the CPU while training."""

import numpy as np
import torch
from torch import nn

from geodetect.models.architectures import build_networks, settings_of
from geodetect.models.file import ModelFile


class TorchNetwork:
    def __init__(self, module: nn.Module) -> None:
        self._module = module
        # Outputs that only another network reads stay tensors, so that they never leave the device.
        self._kept = getattr(module, "outputs_for_networks", ())

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        device = next(self._module.parameters()).device
        with torch.no_grad(), torch.autocast(device.type, torch.float16, enabled=device.type == "cuda"):
            outputs = self._module(*(torch.as_tensor(array, device=device) for array in inputs))
        return [output if index in self._kept else output.cpu().numpy() for index, output in enumerate(outputs)]


def load_weights(networks: nn.ModuleDict, model: ModelFile) -> nn.ModuleDict:
    networks.load_state_dict({name: torch.tensor(values) for name, values in model.weights.items()})
    return networks


def wrapped(networks: nn.ModuleDict) -> dict[str, TorchNetwork]:
    return {name: TorchNetwork(module) for name, module in networks.items()}


def torch_networks(model: ModelFile, device: str) -> dict[str, TorchNetwork]:
    networks = load_weights(build_networks(settings_of(model.card)), model)
    return wrapped(networks.to(device, memory_format=torch.channels_last).eval())  # type: ignore[call-overload]
