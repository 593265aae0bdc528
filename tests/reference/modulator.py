"""Float64 models of the encodings for a modulator. A field's last axes are y and x."""

import numpy as np


def low_pass(field: np.ndarray, bandwidth: float = 1.0, one_sided: bool = False) -> np.ndarray:
    """What lies below a fraction of the Nyquist frequency, and with one_sided has fy > 0."""
    field = field.astype(np.complex128)
    if bandwidth == 1 and not one_sided:
        return field
    fy, fx = (2 * np.fft.fftfreq(size) for size in field.shape[-2:])
    rows, columns = ((np.abs(f) < bandwidth - 1e-12) | (bandwidth == 1) for f in (fy, fx))
    if one_sided:
        rows &= fy > 0
    return np.fft.ifft2(np.fft.fft2(field) * np.outer(rows, columns))


def burckhardt(amplitude: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """The weights of three directions side by side, over the largest possible."""
    sector, angle = np.divmod(phase % (2 * np.pi), 2 * np.pi / 3)
    first = amplitude * (np.cos(angle) + np.sin(angle) / np.sqrt(3))
    second = amplitude * 2 * np.sin(angle) / np.sqrt(3)
    parts = [first * (sector % 3 == n) + second * ((sector + 1) % 3 == n) for n in range(3)]
    return np.asarray(np.stack(parts, -1).reshape(*phase.shape[:-1], -1) * np.sqrt(3) / 2)


def drives(field: np.ndarray, method: str, added: np.ndarray | float = 0.0) -> np.ndarray:
    """From 0 to 1, for a filtered field: each pixel's delay in turns, or its transmission."""
    amplitude, phase = np.abs(field) / np.abs(field).max(), np.angle(field) + added
    if method == "burckhardt":
        return burckhardt(amplitude, phase)
    if method in ("amplitude", "single-sideband"):
        return np.asarray((1 + amplitude * np.cos(phase)) / 2)
    if method == "double-phase":
        phase += (-1.0) ** np.indices(field.shape[-2:]).sum(axis=0) * np.arccos(amplitude)
    return np.asarray(phase / (2 * np.pi) % 1)


def level_errors(levels: np.ndarray, wanted: np.ndarray, method: str) -> np.ndarray:
    """How far 8-bit levels lie from the drives that are wanted."""
    if method.endswith("phase"):
        return np.asarray(np.abs((levels - 256 * wanted + 128) % 256 - 128))
    return np.asarray(np.abs(levels - 255 * wanted))


def channels(frame: np.ndarray, height: int) -> np.ndarray:
    """The bytes of a BGRx frame as color:y:x."""
    return frame.reshape(height, -1, 4).transpose(2, 0, 1)[2::-1]


def correlation(field: np.ndarray, other: np.ndarray) -> float:
    field, other = field.astype(np.complex128), other.astype(np.complex128)
    return float(abs(np.vdot(field, other)) / (np.linalg.norm(field) * np.linalg.norm(other)))
