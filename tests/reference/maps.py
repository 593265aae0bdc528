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


def phantom(shape: tuple[int, ...], random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Noisy images of a striped ellipsoid amid a ring of coils, and the pixels well inside it."""
    place = np.meshgrid(*((np.arange(n) - n // 2) / n for n in shape[1:]), indexing="ij")
    radius = np.linalg.norm(place, axis=0)
    body = (radius < 0.4) * (1 + 0.5 * np.cos(40 * place[-1] * (1 + place[0])))
    images = np.empty(shape, np.complex64)
    for coil, image in enumerate(images):
        towards = place[-1] + 1j * place[-2] - 0.6 * np.exp(2j * np.pi * coil / shape[0])
        noise = random.standard_normal((2, *shape[1:]))
        image[...] = (
            body * np.exp(1j * (coil + place[0])) * towards.conj() / (abs(towards) ** 3 + 0.01)
        )
        image += 0.05 * (noise[0] + 1j * noise[1])
    return images, radius < 0.35


def kspace_of(images: np.ndarray) -> np.ndarray:
    space = tuple(range(1, images.ndim))
    kspace = np.fft.fftn(np.fft.ifftshift(images, space), axes=space, norm="ortho")
    return np.fft.fftshift(kspace, space).astype(np.complex64)


def bart_commands(mode: str, shape: tuple[int, ...]) -> list[str]:
    """What makes BART's array `maps` from its array `k`."""
    if mode == "espirit":
        return ["ecalib -m 1 k maps"]
    z, y, x = (1, *shape[1:])[-3:]
    return ["walsh -r 24 -b 5 k covariance", f"ecaltwo -m 1 -c 0 {x} {y} {z} covariance maps"]
