"""Random changes of colour, sharpness and noise, which stand in for other sensors and other processing."""

import cv2
import numpy as np

LUMA = np.array([0.299, 0.587, 0.114])


def recoloured(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Saturation, band order, cast, haze, contrast and gamma."""
    draw = rng.random()
    saturation = 0.0 if draw < 0.12 else np.exp(rng.normal(0, 0.35))  # 0 is panchromatic
    mixing = saturation * np.eye(3) + (1 - saturation) * LUMA
    if draw > 1 - 0.15:  # four untagged bands may be RGBN or BGRN
        mixing = mixing[::-1]
    rgb = cv2.transform(rgb, np.ascontiguousarray(mixing))
    levels = np.linspace(0, 1, 256)[:, None]
    if rng.random() < 0.2:  # the percentile stretch that imagery deeper than 8 bits gets
        low, high = np.percentile(rgb[::8, ::8], [rng.uniform(0.1, 2), rng.uniform(98, 99.9)]) / 255
        levels = ((levels - low) / max(high - low, 0.25)).clip(0, 1)
    cast = rng.normal(0, 0.05, 3) * (saturation > 0)
    curve = levels ** np.exp(rng.normal(0, 0.22) + cast)
    # Contrast about a fixed grey would crush dark imagery and burn out bright aprons.
    pivot = curve[round(rgb[::8, ::8].mean())].mean()
    brightness = min(pivot * np.exp(rng.normal(0, 0.14)), max(pivot, 0.75))
    curve = (curve - pivot) * np.exp(rng.normal(0, 0.2)) + brightness
    return cv2.LUT(rgb, (curve.clip(0, 1) * 255).round().astype(np.uint8)[:, None])


def degraded(rgb: np.ndarray, rng: np.random.Generator, coarsest: float = 2.2) -> np.ndarray:
    """Sometimes blur as a sensor up to `coarsest` times coarser would, sharpen, or add noise."""
    height, width = rgb.shape[:2]
    draw = rng.random()
    if draw < 0.25:
        factor = 1 / rng.uniform(1.1, coarsest)
        small = cv2.resize(rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        rgb = cv2.resize(small, (width, height), interpolation=cv2.INTER_LINEAR)
    elif draw < 0.37:
        amount = rng.uniform(0.3, 1.0)
        rgb = cv2.addWeighted(rgb, 1 + amount, cv2.blur(rgb, (3, 3)), -amount, 0)
    if rng.random() < 0.15:
        reach = int(rng.integers(2, 11))
        rgb = cv2.add(rgb, rng.integers(-reach, reach + 1, rgb.shape, dtype=np.int16), dtype=cv2.CV_8U)
    return rgb
