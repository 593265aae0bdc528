"""CG-SENSE in float64, for one entry: coil:y:x or coil:z:y:x."""

import numpy as np


def transform(coils: np.ndarray, inverse: bool = False) -> np.ndarray:
    """The centred, unitary FFT of each coil."""
    space = tuple(range(1, coils.ndim))
    plain = np.fft.ifftn if inverse else np.fft.fftn
    return np.fft.fftshift(plain(np.fft.ifftshift(coils, space), axes=space, norm="ortho"), space)


def solve(kspace: np.ndarray, maps: np.ndarray, iterations: int, weight: float) -> np.ndarray:
    """Conjugate gradients from 0 on (A^H A + weight) x = A^H kspace."""
    kspace, maps = kspace.astype(np.complex128), maps.astype(np.complex128)
    pattern = kspace.any(0)

    def adjoint(data: np.ndarray) -> np.ndarray:
        return np.asarray((transform(data, inverse=True) * maps.conj()).sum(0))

    residual = direction = adjoint(kspace)
    image = np.zeros_like(residual)
    for _ in range(iterations):
        bent = adjoint(pattern * transform(maps * direction)) + weight * direction
        before = np.vdot(residual, residual).real
        step = before / np.vdot(direction, bent).real
        image = image + step * direction
        residual = residual - step * bent
        direction = residual + np.vdot(residual, residual).real / before * direction
    return image
