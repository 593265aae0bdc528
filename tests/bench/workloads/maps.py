"""From k-space to an image, with coil maps that are estimated anew for every buffer."""

import shutil
import subprocess
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.case import Case, Peer, Setup
from reference import maps
from support.launching import relative_error

SMALL_SHAPE = (4, 32, 32)
PROBES = 64


def sigpy_peer(kspace: np.ndarray) -> Peer:
    import cupy
    import sigpy.mri

    data = cupy.asarray(kspace)

    # SigPy's threshold is on the singular values themselves. It gets BART's 30 power iterations,
    # rather than its own default of 100.
    def run() -> Any:
        found = sigpy.mri.app.EspiritCalib(
            data, thresh=0.001**0.5, crop=0.8, max_iter=30, device=data.device, show_pbar=False
        ).run()
        return (sigpy.ifft(data, axes=range(1, data.ndim)) * found.conj()).sum(0)

    return Peer(run, lambda _: cupy.cuda.Device().synchronize(), cupy.asnumpy)


def bart_peer(mode: str, kspace: np.ndarray, folder: Path) -> Peer:
    if not shutil.which("bart"):
        raise ImportError("bart")
    coils, height, width = kspace.shape
    kspace.tofile(folder / "k.cfl")
    (folder / "k.hdr").write_text(f"# Dimensions\n{width} {height} 1 {coils}\n")
    commands = [*maps.bart_commands(mode, kspace.shape), "fft -i -u 3 k c", "fmac -C -s 8 c maps x"]

    def run() -> None:
        for command in commands:
            subprocess.run(["bart", *command.split()], cwd=folder, check=True, capture_output=True)

    def fetch(_: None) -> np.ndarray:
        return np.fromfile(folder / "x.cfl", np.complex64).reshape(height, width)

    return Peer(run, lambda _: None, fetch)


def estimation(mode: str, shape: tuple[int, ...], beside_bart: bool, setup: Setup) -> Case:
    images, inside = maps.phantom(SMALL_SHAPE if setup.small else shape, setup.random)
    kspace = maps.kspace_of(images)
    pixels = setup.random.choice(np.argwhere(inside), PROBES)
    found = maps.walsh(kspace, pixels) if mode == "walsh" else maps.espirit(kspace, pixels)[0]
    truth = abs((images[:, *pixels.T] * found.conj()).sum(0))

    peers = {"SigPy": partial(sigpy_peer, kspace)} if mode == "espirit" else {}
    return Case(
        line=f"cudacoilsum name=restarted kspace=true mode={mode}",
        data=kspace,
        axes="coil:y:x" if kspace.ndim == 3 else "coil:z:y:x",
        error=lambda image: relative_error(abs(image[*pixels.T]), truth),
        limit=1e-4,
        peers={"BART": partial(bart_peer, mode, kspace, setup.folder)} if beside_bart else peers,
        on_cpu=beside_bart,
    )


WORKLOADS = {
    "maps-espirit": partial(estimation, "espirit", (32, 256, 256), False),
    "maps-espirit-8": partial(estimation, "espirit", (8, 256, 256), False),
    "maps-walsh": partial(estimation, "walsh", (32, 256, 256), False),
    "maps-espirit-bart": partial(estimation, "espirit", (16, 192, 192), True),
    "maps-walsh-bart": partial(estimation, "walsh", (16, 192, 192), True),
}
