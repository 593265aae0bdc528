"""Speckle reducing anisotropic diffusion of an image with square pixels."""

from types import ModuleType

import numpy as np

REACH_BACK, REACH_FORWARD = 1, 2  # of one iteration, in pixels


def iterate(image: np.ndarray, level: float, step: float, xp: ModuleType = np) -> np.ndarray:
    """One iteration with q0^2 = level, in the image's own precision. `xp` may be jax.numpy."""
    padded = xp.pad(image, 1, mode="edge")
    north, south = padded[:-2, 1:-1] - image, padded[2:, 1:-1] - image
    west, east = padded[1:-1, :-2] - image, padded[1:-1, 2:] - image
    total = north + south + west + east
    variance = (north**2 + south**2 + west**2 + east**2) / 2 - total**2 / 16
    mean_squared = (image + total / 4) ** 2
    c = xp.minimum(1, level * (1 + level) * mean_squared / (variance + level**2 * mean_squared))
    ahead = xp.pad(c, ((0, 1), (0, 1)), mode="edge")
    return image + step / 4 * (c * (north + west) + ahead[1:, :-1] * south + ahead[:-1, 1:] * east)


def filter_window(
    image: np.ndarray, top: int, left: int, size: int, q0: float, step: float, iterations: int
) -> np.ndarray:
    """A square of the result for a fixed q0, in float64, from only the pixels that reach it."""
    above, before = (min(start, REACH_BACK * iterations) for start in (top, left))
    reach = size + REACH_FORWARD * iterations
    window = image[top - above : top + reach, left - before : left + reach].astype(np.float64)
    for _ in range(iterations):
        window = iterate(window, q0**2, step)
    return window[above : above + size, before : before + size]


def video_level(picture: np.ndarray) -> float:
    """The automatic q0^2 of 8-bit brightness."""

    def differences(values: np.ndarray) -> np.ndarray:
        padded = np.pad(values, 1, mode="edge")
        sides = [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
        return np.stack(sides) - values

    image = np.exp(picture / 255)
    rises = differences(image)
    mean = rises.mean(0)
    variation = (2 * (rises**2).mean(0) - mean**2) / (image + mean) ** 2
    active = np.abs(differences(picture.astype(np.float64))).max(0) > 2.5
    return min(2 * float(np.quantile(variation[active], 0.5, method="lower")), 0.03)


def filter_video(picture: np.ndarray, level: float) -> np.ndarray:
    """8-bit brightness after the default iterations from q0^2 = level, in float64, not rounded."""
    image = np.exp(picture / 255)
    for iteration in range(20):
        image = iterate(image, level / (1 + 0.8 * iteration), 0.8)
    return 255 * np.log(image)
