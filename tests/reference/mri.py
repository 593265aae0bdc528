"""MRI reconstruction in float64, on arrays whose last axes are coil:y:x."""

import numpy as np

SPACE = (-2, -1)
COIL = -3


def coil_images(kspace: np.ndarray) -> np.ndarray:
    """The centred, unitary inverse FFT."""
    shifted = np.fft.ifftshift(kspace.astype(np.complex128), SPACE)
    return np.fft.fftshift(np.fft.ifft2(shifted, norm="ortho"), SPACE)


def combine(images: np.ndarray, mode: str, maps: np.ndarray) -> np.ndarray:
    """What cudacoilsum gives with mode=mean, rss or adjoint."""
    images = images.astype(np.complex128)
    if mode == "mean":
        return np.asarray(images.mean(COIL))
    if mode == "rss":
        return np.asarray(np.linalg.norm(images, axis=COIL))
    return np.asarray((images * maps.conj()).sum(COIL))
