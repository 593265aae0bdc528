"""Full-HD colour holograms of points that fill 90% of the plane and 5 mm of depth."""

from functools import partial

import numpy as np

from bench.case import Case, Setup
from reference import holography
from support.launching import relative_error


def hologram(count: int, setup: Setup) -> Case:
    optics = holography.Optics(size=(640, 600)) if setup.small else holography.Optics()
    points = holography.random_cloud(setup.random, 2000 if setup.small else count, optics, 5e-3)
    pixels = holography.random_pixels(setup.random, 64, optics)

    def error(field: np.ndarray) -> float:
        truth = holography.exact_pixels(holography.fit(points, optics), optics, pixels)
        return relative_error(field[tuple(pixels.T)], truth)

    return Case(f"{optics.element} phase=file", points, "point:field", error, limit=1e-2)


WORKLOADS = {
    "hologram-100k": partial(hologram, 100_000),
    "hologram-1m": partial(hologram, 1_000_000),
}
