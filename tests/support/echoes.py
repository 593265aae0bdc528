"""Keeps PyMUST's simulations, and finds where the beamformer puts their point targets."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pytest

from reference.ultrasound import Grid, centred
from support.launching import BUILD, launch


def simulated(name: str, simulate: Callable[[Any], dict[str, Any]]) -> Mapping[str, np.ndarray]:
    """What PyMUST simulates, kept in the build folder: it is slow, and need not be installed."""
    path = BUILD / "tests" / f"pymust-{name}.npz"
    if not path.exists():
        draft = path.with_suffix(".draft.npz")
        np.savez_compressed(draft, **simulate(pytest.importorskip("pymust")))
        draft.replace(path)
    return dict(np.load(path))


def to_int16(rf: np.ndarray) -> np.ndarray:
    return np.round(rf / abs(rf).max() * 2000).astype(np.int16)


def misses(
    source: str,
    targets: np.ndarray,
    wavelength: float,
    folder: Path,
    settings: Sequence[str] = ("",),
    volume: bool = False,
) -> np.ndarray:
    """How far the peak near each target lies from it, in wavelengths, as settings:target.

    It is infinite if the peak does not stand out. One process does all the work.
    """
    around = centred(21, wavelength / 5) if volume else centred(65, wavelength / 8)
    grids = [
        Grid(x + around, y + (around if volume else np.zeros(1)), z + around) for x, y, z in targets
    ]
    found = np.full((len(settings), len(targets)), np.inf)
    branches = (
        f"all. ! queue ! cudabeamform3d {settings[i]} {grids[j].properties()}"
        f" ! arrayfilesink location=near-{i}-{j}.npy"
        for i, j in np.ndindex(found.shape)
    )
    launch(f"{source} ! tee name=all {' '.join(branches)}", folder)
    for i, j in np.ndindex(found.shape):
        image = abs(np.load(folder / f"near-{i}-{j}.npy"))
        if image.max() > 2 * np.median(image):
            found[i, j] = np.linalg.norm(grids[j].points()[image.argmax()] - targets[j])
    print(f"misses, in wavelengths: {np.round(found / wavelength, 2).tolist()}")
    return found / wavelength
