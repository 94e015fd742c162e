"""The loss on a later stage's logits: whether a crop holds an object and, with several classes, which."""

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy


def verdict_loss(logits: Tensor, verdicts: Tensor, classes: Tensor) -> Tensor:
    """`classes` are those of the first crops, which hold the objects."""
    if logits.ndim == 1:
        return binary_cross_entropy_with_logits(logits, verdicts)
    return binary_cross_entropy_with_logits(logits[:, 0], verdicts) + cross_entropy(logits[: len(classes), 1:], classes)
