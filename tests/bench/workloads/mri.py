"""Coil combination of a cine, from coil images and from k-space."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench.case import Case, Peer, Setup
from reference import mri
from support.launching import relative_error

SHAPE = (64, 32, 256, 256)
SMALL_SHAPE = (3, 4, 24, 32)


def formula(xp: Any, mode: str, kspace: bool) -> Callable[[Any, Any], Any]:
    """The workload in an array library, as a function of the data and the weights."""

    def combine(data: Any, weights: Any) -> Any:
        if kspace:
            data = xp.fft.ifft2(data, norm="ortho")
        if mode == "mean":
            return data.mean(1)
        if mode == "rss":
            return xp.linalg.vector_norm(data, axis=1)
        image = (data * weights).sum(1)
        return xp.fft.fftshift(image, mri.SPACE) if kspace else image

    return combine


def peer_weights(maps: np.ndarray, kspace: bool) -> np.ndarray:
    """The peers get both shifts of an even-sized FFT folded into their maps, which spares them
    two passes over the data."""
    if not kspace:
        return maps.conj()
    y, x = np.indices(maps.shape[1:])
    return (np.fft.ifftshift(maps.conj(), mri.SPACE) * (-1) ** (y + x)).astype(np.complex64)


def pytorch_peer(mode: str, kspace: bool, arrays: list[np.ndarray]) -> Peer:
    import torch

    data, weights = (torch.from_numpy(array).cuda() for array in arrays)
    run = partial(formula(torch, mode, kspace), data, weights)
    return Peer(run, lambda _: torch.cuda.synchronize(), lambda image: image.cpu().numpy())


def jax_peer(mode: str, kspace: bool, arrays: list[np.ndarray]) -> Peer:
    import jax

    run = partial(jax.jit(formula(jax.numpy, mode, kspace)), *map(jax.device_put, arrays))
    return Peer(run, jax.block_until_ready, np.asarray)


def cupy_peer(mode: str, kspace: bool, arrays: list[np.ndarray]) -> Peer:
    import cupy

    run = partial(formula(cupy, mode, kspace), *map(cupy.asarray, arrays))
    return Peer(run, lambda _: cupy.cuda.Device().synchronize(), cupy.asnumpy)


def coils(mode: str, kspace: bool, setup: Setup) -> Case:
    data = setup.noise(SMALL_SHAPE if setup.small else SHAPE)
    maps = setup.noise(data.shape[1:])
    line = f"cudacoilsum mode={mode} kspace={kspace}"
    if mode == "adjoint":
        np.save(setup.folder / "maps.npy", maps)
        line += f" maps={setup.folder / 'maps.npy'}"

    frames = [int(setup.random.integers(len(data) - 1)), len(data) - 1]
    truth = mri.combine(mri.coil_images(data[frames]) if kspace else data[frames], mode, maps)

    makers = {"PyTorch": pytorch_peer, "JAX": jax_peer}
    if mode == "adjoint":
        makers["CuPy"] = cupy_peer
    arrays = [data, peer_weights(maps, kspace)]
    return Case(
        line=line,
        data=data,
        axes="frame:coil:y:x",
        error=lambda images: relative_error(images[frames], truth),
        limit=1e-5,
        peers={name: partial(make, mode, kspace, arrays) for name, make in makers.items()},
    )


WORKLOADS = {
    "coils-mean": partial(coils, "mean", False),
    "coils-rss": partial(coils, "rss", False),
    "coils-adjoint": partial(coils, "adjoint", False),
    "coils-kspace": partial(coils, "adjoint", True),
}
