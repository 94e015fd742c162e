"""PyTorch pieces that both architectures use."""

import numpy as np
import torch
from torch import Tensor, nn

IMAGENET_MEAN = np.array([123.675, 116.28, 103.53])
IMAGENET_STD = np.array([58.395, 57.12, 57.375])
NORMALISING = (np.vstack([np.eye(3), -IMAGENET_MEAN]) / IMAGENET_STD).tolist()
MAX_LOG_GROWTH = 4.0  # keeps exp() finite in half precision


def normalised(rgba: Tensor) -> Tensor:
    """(batch, height, width, 4) uint8 -> (batch, 3, height, width). Alpha is 1, or all four are 0 and stay so."""
    # One product, because ONNX Runtime takes longer to broadcast over three channels than to run the whole screen.
    pixels = rgba.float()
    return (pixels @ pixels.new_tensor(NORMALISING)).permute(0, 3, 1, 2)


def conv_bn_relu(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def doubled(features: Tensor) -> Tensor:
    return nn.functional.interpolate(features, scale_factor=2.0, mode="nearest")


def cell_centres(features: Tensor, stride: float) -> Tensor:
    """(height, width, 2): x and y of each cell's centre, in input pixels."""
    rows, columns = (torch.arange(size, device=features.device, dtype=torch.float32) for size in features.shape[-2:])
    return (torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1) + 0.5) * stride


def decoded(deltas: Tensor, centres: Tensor, sizes: Tensor | float) -> Tensor:
    """Corner boxes from (..., 4) shifts and log growths, relative to reference boxes."""
    deltas = deltas.float()
    middle = centres + deltas[..., :2] * sizes
    half = torch.exp(deltas[..., 2:].clamp(max=MAX_LOG_GROWTH)) * sizes / 2
    return torch.cat([middle - half, middle + half], dim=-1)


def start_quiet(output: nn.Conv2d, bias: float = 0.0) -> nn.Conv2d:
    """Make a new output layer answer `bias` everywhere, so that its first gradients do not wreck the backbone."""
    nn.init.normal_(output.weight, std=0.01)
    if output.bias is not None:
        nn.init.constant_(output.bias, bias)
    return output


def with_class_logits(verdicts: Tensor, head: nn.Module | None, features: Tensor) -> Tensor:
    """(batch,) for a model of one class; else (batch, 1 + classes), with the verdict first."""
    return (verdicts[:, 0] if head is None else torch.cat([verdicts, head(features)], dim=1)).float()


class CentreHead(nn.Module):
    """One box a cell, and for each label a logit that peaks where an object is centred."""

    def __init__(self, channels: int, labels: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.heat = start_quiet(nn.Conv2d(channels, labels, 1), bias=-4.6)
        self.box = start_quiet(nn.Conv2d(channels, 4, 1))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Returns logits (batch, height, width, labels) and boxes (batch, height, width, 4) in input pixels."""
        deltas = self.box(features).permute(0, 2, 3, 1)
        boxes = decoded(deltas, cell_centres(features, self.stride), 3.0 * self.stride)
        return self.heat(features).permute(0, 2, 3, 1).float(), boxes
