"""int16 channel data from ordinary system memory, beside the same data already on the device."""

from dataclasses import replace
from functools import partial

import numpy as np

from bench.case import Case, Setup
from reference.ultrasound import Grid, PlaneWaves, delay_and_sum, flat_probe
from support.launching import relative_error

# The source's memory is then neither the GPU's nor pinned, so every buffer is copied and uploaded.
FROM_HOST = "application/x-ndarray ! identity drop-allocation=true ! "
CHECKED_PIXELS = 40


def stream(setup: Setup, size: int, from_host: bool) -> Case:
    """A frame of 75 plane waves and 39 MB; the image's size sets the kernel's share of the time."""
    transmits, size = (3, 16) if setup.small else (75, size)
    angles = np.column_stack([np.linspace(-0.2, 0.2, transmits), np.zeros(transmits)])
    waves = PlaneWaves(flat_probe(128, 1, 0.3e-3), angles, 1540, 5e6, 5e6, 0)
    grid = Grid(np.linspace(-15e-3, 15e-3, size), np.zeros(1), np.linspace(10e-3, 60e-3, size))
    pairs = setup.random.integers(-(2**15), 2**15, (transmits, 128, 1024, 2), np.int16)

    chosen = setup.random.choice(size * size, CHECKED_PIXELS, replace=False)
    iq = pairs.astype(np.float32).view(np.complex64)[..., 0]
    truth = delay_and_sum(waves, iq, grid.points()[chosen], 1.0)
    sure = np.isfinite(truth)
    case = Case(
        line=f"cudabeamform3d {grid.properties()}",
        data=pairs,
        axes="transmit:channel:sample:iq",
        fields={"acquisition": waves.to_json()},
        error=lambda out: relative_error(out.ravel()[chosen][sure], truth[sure]),
        limit=2e-4,
    )
    return replace(case, line=FROM_HOST + case.line) if from_host else case


WORKLOADS = {
    f"stream-{size}-{place}": partial(stream, size=size, from_host=place == "host")
    for size in (128, 640)
    for place in ("device", "host")
}
