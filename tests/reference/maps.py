"""Coil maps in float64, by their definitions, at chosen pixels of k-space [coil, (z,) y, x]."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def centre_of(kspace: np.ndarray, size: int = 24) -> np.ndarray:
    kept = [min(size, n) for n in kspace.shape[1:]]
    starts = [n // 2 - k // 2 for n, k in zip(kspace.shape[1:], kept, strict=True)]
    window = [slice(start, start + k) for start, k in zip(starts, kept, strict=True)]
    return kspace[(slice(None), *window)].astype(np.complex128)


def waves(sizes: tuple[int, ...], shape: tuple[int, ...], pixels: np.ndarray) -> np.ndarray:
    """[sample, pixel]: the centred inverse DFT of a block of `sizes`, in an image of `shape`."""
    frequencies = np.indices(sizes).reshape(len(sizes), -1).T - np.array(sizes) // 2
    positions = (pixels - np.array(shape) // 2) / shape
    return np.asarray(np.exp(2j * np.pi * frequencies @ positions.T))


def leading(factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The maps [coil, pixel] and eigenvalues of G G^H, for G as [pixel, coil, any]."""
    values, vectors = np.linalg.eigh(factors @ factors.conj().swapaxes(1, 2))
    return vectors[:, :, -1].T, values[:, -1]


def walsh(kspace: np.ndarray, pixels: np.ndarray, patch: int = 5) -> np.ndarray:
    """The maps [coil, pixel] at `pixels` [pixel, axis], each with an arbitrary phase."""
    centre, rank = centre_of(kspace), kspace.ndim - 1
    offsets = np.indices([patch] * rank).reshape(rank, -1).T - (patch - 1) / 2
    samples = centre.reshape(len(centre), -1)
    images = [samples @ waves(centre.shape[1:], kspace.shape[1:], pixels + o) for o in offsets]
    return leading(np.transpose(images))[0]


def espirit(kspace: np.ndarray, pixels: np.ndarray, size: int = 6) -> tuple[np.ndarray, np.ndarray]:
    """The same by ESPIRiT, not cropped, and the eigenvalues."""
    centre, kernel = centre_of(kspace), (size,) * (kspace.ndim - 1)
    blocks = sliding_window_view(centre, (len(centre), *kernel))
    matrix = blocks.reshape(-1, len(centre) * size ** len(kernel))
    _, singular, rows = np.linalg.svd(matrix, full_matrices=False)
    kept = rows[singular**2 > 0.001 * singular[0] ** 2]
    images = kept.reshape(len(kept), len(centre), -1) @ waves(kernel, kspace.shape[1:], pixels)
    return leading(images.T / np.sqrt(size ** len(kernel)))
