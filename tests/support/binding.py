"""Inputs and probes for the tests of the Python package."""

from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from support.launching import collect, save

COILS = "coil:y:x"
CHANNELS = "transmit:channel:sample"
SUM = "cudacoilsum mode=sum"
ACQUISITION = {
    "sample-rate": 20e6,
    "center-frequency": 5e6,
    "probe": {"linear": 32, "pitch": 3e-4},
    "transmits": [{"plane": [-0.1, 0], "to": [0.1, 0], "count": 3}],
}
UPLOADS, DOWNLOADS, DEVICE_BYTES = 1, 2, 3


def count(img: ModuleType, which: int) -> int:
    return int(img._native.imaging.gst_img_count_get(which))


def coils(seed: int = 0, shape: tuple[int, ...] = (4, 9, 7)) -> NDArray[Any]:
    """Whole numbers, whose sums are exact."""
    parts = np.random.default_rng(seed).integers(-99, 99, (2, *shape))
    return np.asarray(parts[0] + 1j * parts[1], np.complex64)


def echoes() -> NDArray[Any]:
    return np.random.default_rng(1).standard_normal((3, 32, 256), np.float32)


def launched(line: str, folder: Path) -> NDArray[Any]:
    """What gst-launch-1.0 makes of the echoes."""
    path = save(folder / "rf.npy", echoes(), CHANNELS, {"acquisition": ACQUISITION})
    return collect(f"arrayfilesrc location={path} ! {line}", folder)


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, array: Any):
        self.__dlpack_device__ = array.__dlpack_device__
        self.array = array

    def __dlpack__(self, stream: int | None = None) -> object:
        return self.array.__dlpack__(stream=stream)
