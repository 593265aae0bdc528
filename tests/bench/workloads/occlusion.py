"""A full-HD colour hologram of two wavy sheets, one of which hides the other."""

from functools import partial

import numpy as np

from bench.case import Case, Setup
from reference import holography
from support.launching import relative_error


def sheet(random: np.random.Generator, across: int, half: float, height: float) -> np.ndarray:
    """A jittered lattice of 16:9 proportions, as x y z r g b phase."""
    down = across * 9 // 16
    points = random.random((across * down, 7))
    points[:, :2] += np.indices((across, down)).reshape(2, -1).T - [across / 2, down / 2]
    points[:, :2] *= 2 * half / across
    points[:, 2] = height + 0.1 * np.sin(5 * points[:, 0]) * np.cos(4 * points[:, 1])
    points[:, 6] *= 2 * np.pi
    return points.astype(np.float32)


def two_sheets(occlusion: bool, setup: Setup) -> Case:
    optics = holography.Optics(size=(640, 600)) if setup.small else holography.Optics()
    across = 48 if setup.small else 944
    near, far = sheet(setup.random, across, 1, 0.3), sheet(setup.random, across, 0.9, -0.3)
    points = np.concatenate([near, far])
    pixels = holography.random_pixels(setup.random, 64, optics)

    def error(field: np.ndarray) -> float:
        seen = holography.fit(points, optics)[: len(near) if occlusion else None]
        return relative_error(field[tuple(pixels.T)], holography.exact_pixels(seen, optics, pixels))

    line = f"{optics.element} phase=file occlusion={str(occlusion).lower()}"
    return Case(line, setup.random.permutation(points), "point:field", error, limit=1e-2)


WORKLOADS = {
    "occlusion-1m": partial(two_sheets, True),
    "occlusion-1m-off": partial(two_sheets, False),
}
