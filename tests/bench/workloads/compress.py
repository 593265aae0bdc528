"""Coil compression of a cine, once its matrix is known."""

import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

from bench.case import Case, Peer, Setup
from support.launching import relative_error

SPACE = (256, 256)
SMALL_SPACE = (24, 32)


def pytorch_peer(data: np.ndarray, saved: Path) -> Peer:
    import torch

    matrix = torch.from_numpy(np.load(saved).conj()).cuda()
    samples = torch.from_numpy(data).cuda().flatten(2)
    return Peer(
        partial(torch.matmul, matrix, samples),
        lambda _: torch.cuda.synchronize(),
        lambda out: out.unflatten(2, data.shape[2:]).cpu().numpy(),
    )


def bart_peer(data: np.ndarray, saved: Path) -> Peer:
    """The whole command, which maps its files from the page cache."""
    if not shutil.which("bart"):
        raise ImportError("bart")
    folder, vectors = saved.parent, np.load(saved)
    frames, coils, y, x = data.shape
    for name, array, sizes in [
        ("data", data, f"{x} {y} 1 {coils} 1 1 1 1 1 1 {frames}"),
        ("matrix", vectors, f"1 1 1 {coils} {len(vectors)}"),
    ]:
        array.tofile(folder / f"{name}.cfl")
        (folder / f"{name}.hdr").write_text(f"# Dimensions\n{sizes}\n")
    command = f"bart ccapply -S -p {len(vectors)} data matrix out".split()
    return Peer(
        partial(subprocess.run, command, cwd=folder, check=True, capture_output=True),
        lambda _: None,
        lambda _: np.fromfile(folder / "out.cfl", np.complex64).reshape(frames, -1, y, x),
    )


def compress(frames: int, coils: int, kept: int, setup: Setup, on_cpu: bool = False) -> Case:
    data = setup.noise((2, coils, *SMALL_SPACE) if setup.small else (frames, coils, *SPACE))
    saved = setup.folder / "matrix.npy"
    row = int(setup.random.integers(data.shape[2]))

    def error(out: np.ndarray) -> float:
        matrix = np.load(saved).conj().astype(np.complex128)
        return relative_error(out[:, :, row], matrix @ data[:, :, row])

    name, peer = ("BART", bart_peer) if on_cpu else ("PyTorch", pytorch_peer)
    return Case(
        line=f"cudacoilcompress coils={kept} save-matrix={saved}",
        data=data,
        axes="frame:coil:y:x",
        error=error,
        limit=1e-6,
        peers={name: partial(peer, data, saved)},
        on_cpu=on_cpu,
    )


WORKLOADS = {
    "compress-32-12": partial(compress, 64, 32, 12),
    "compress-64-16": partial(compress, 32, 64, 16),
    "compress-128-32": partial(compress, 16, 128, 32),
    "compress-cpu": partial(compress, 8, 32, 12, on_cpu=True),
}
