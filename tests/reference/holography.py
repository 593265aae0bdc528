"""Float64 models of holograms and of propagation. Lengths are metres, and pairs are (x, y)."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Optics:
    size: tuple[int, int] = (1920, 1080)
    pitch: tuple[float, float] = (8e-6, 8e-6)
    wavelengths: tuple[float, ...] = (638e-9, 520e-9, 450e-9)
    distance: float = 0.1

    @property
    def extent(self) -> np.ndarray:
        return np.multiply(self.size, self.pitch)

    @property
    def element(self) -> str:
        """cudawrp with these settings."""
        wavelengths = ",".join(map(str, self.wavelengths))
        return (
            f"cudawrp width={self.size[0]} height={self.size[1]} pixel-pitch={self.pitch[0]} "
            f'pixel-pitch-y={self.pitch[1]} wavelengths="<{wavelengths}>" distance={self.distance}'
        )

    def frequencies(self, axis: int) -> np.ndarray:
        """Of the doubled grid."""
        return np.fft.fftfreq(2 * self.size[axis], self.pitch[axis])


def pupil(u: np.ndarray) -> np.ndarray:
    """The soft pupil; u is 1 at the Nyquist frequency."""
    return np.asarray(0.5 + 0.5 * np.cos(np.pi * np.clip((np.abs(u) - 0.6) / 0.4, 0, 1)))


def fit(points: np.ndarray, optics: Optics, depth_range: float = 5e-3) -> np.ndarray:
    """A cloud in metres, placed as fit=true places it."""
    fitted = points.astype(np.float64)
    low, high = fitted[:, :3].min(axis=0), fitted[:, :3].max(axis=0)
    scale = 0.9 * np.min(optics.extent / (high - low)[:2])
    fitted[:, :3] -= (low + high) / 2
    fitted[:, :3] *= [scale, -scale, depth_range / (high - low)[2]]
    return fitted


def transfer(optics: Optics, wavelength: float) -> np.ndarray:
    """H over optics.distance on the doubled grid, with its band limit."""
    fx, fy = optics.frequencies(0)[None, :], optics.frequencies(1)[:, None]
    limit = 1 / (wavelength * np.hypot(optics.distance / optics.extent, 1))
    axial = wavelength**-2 - fx**2 - fy**2
    passes = (np.abs(fx) <= limit[0]) & (np.abs(fy) <= limit[1]) & (axial >= 0)
    return np.asarray(passes * np.exp(2j * np.pi * optics.distance * np.sqrt(np.abs(axial))))


def propagate(field: np.ndarray, optics: Optics) -> np.ndarray:
    """Carries ...:color:y:x over optics.distance."""
    width, height = optics.size
    spectrum = np.fft.fft2(field.astype(np.complex128), (2 * height, 2 * width))
    spectrum *= np.stack([transfer(optics, wavelength) for wavelength in optics.wavelengths])
    return np.fft.ifft2(spectrum)[..., :height, :width]


def weights(points: np.ndarray, color: int) -> np.ndarray:
    """Of points with seven fields."""
    return np.asarray(points[:, 3 + color] * np.exp(1j * points[:, 6].astype(np.float64)))


def exact_hologram(points: np.ndarray, optics: Optics) -> np.ndarray:
    """The spectral sum on the doubled grid, for x y z r g b phase.

    A point's spectrum is a row times a column, times a small cross term whose series is summed to
    convergence. That makes each term one matrix product.
    """
    points = points.astype(np.float64)
    middle = (points[:, 2].min() + points[:, 2].max()) / 2
    gaps = middle - points[:, 2]
    fx, fy = optics.frequencies(0), optics.frequencies(1)

    def factor(axis: int, axial: np.ndarray) -> np.ndarray:
        f, pitch = optics.frequencies(axis), optics.pitch[axis]
        position = points[:, axis] + optics.size[axis] // 2 * pitch
        turns = np.outer(gaps, axial) - np.outer(position, f)
        return np.asarray(pupil(2 * pitch * f) * np.exp(2j * np.pi * turns))

    planes = []
    for color, wavelength in enumerate(optics.wavelengths):
        axial = np.sqrt(wavelength**-2 - fx[None, :] ** 2 - fy[:, None] ** 2)
        along_x, along_y = axial[0], axial[:, 0] - axial[0, 0]
        cross = 2j * np.pi * (axial - along_x - along_y[:, None])
        rows, columns = factor(0, along_x), factor(1, along_y).T * weights(points, color)

        spectrum, series, order = np.zeros_like(cross), np.ones_like(cross), 0
        while np.abs(series).max() * np.abs(gaps).max() ** order > 1e-5:
            spectrum += series * ((columns * gaps**order) @ rows)
            order += 1
            series *= cross / order
        spectrum *= transfer(optics, wavelength) * np.exp(-2j * np.pi * middle * axial)
        planes.append(np.fft.ifft2(spectrum)[: optics.size[1], : optics.size[0]])
    return np.stack(planes)


def exact_pixels(points: np.ndarray, optics: Optics, pixels: np.ndarray) -> np.ndarray:
    """The same sum at rows of (color, y, x), for clouds that are too large for it.

    Each point adds the Rayleigh-Sommerfeld kernel times the pupil, blurred by its own diffraction
    over the distance. That holds while the cloud is shallow next to the distance, and light does
    not spread by the size of the plane.
    """
    x, y, z = points[:, :3].T.astype(np.float64)
    colors = [weights(points, color) for color in range(len(optics.wavelengths))]
    u = np.linspace(-2, 2, 4096, endpoint=False)

    def blurred_pupil(sines: np.ndarray, wavelength: float, pitch: float) -> np.ndarray:
        spread = wavelength * optics.distance / (2 * pitch**2)
        chirp = np.exp(2j * np.pi * np.fft.fftfreq(u.size, u[1] - u[0]) ** 2 / spread)
        blurred = np.fft.ifft(np.fft.fft(pupil(u)) * chirp)
        return np.asarray(np.interp(2 * pitch * sines / wavelength, u, blurred))

    def at(pixel: np.ndarray) -> complex:
        wavelength, (pitch_x, pitch_y) = optics.wavelengths[pixel[0]], optics.pitch
        dx = (pixel[2] - optics.size[0] // 2) * pitch_x - x
        dy = (pixel[1] - optics.size[1] // 2) * pitch_y - y
        cone = 0.65 * wavelength * optics.distance
        near = (np.abs(dx) < cone / pitch_x) & (np.abs(dy) < cone / pitch_y)
        dx, dy, dz = dx[near], dy[near], optics.distance - z[near]
        r, k = np.sqrt(dx**2 + dy**2 + dz**2), 2 * np.pi / wavelength
        kernel = pitch_x * pitch_y * dz / (2 * np.pi * r**2) * (1 / r - 1j * k) * np.exp(1j * k * r)
        kernel *= blurred_pupil(dx / r, wavelength, pitch_x)
        kernel *= blurred_pupil(dy / r, wavelength, pitch_y)
        return complex(np.sum(colors[pixel[0]][near] * kernel))

    with ThreadPoolExecutor(8) as pool:
        return np.array(list(pool.map(at, pixels)))


def random_cloud(
    random: np.random.Generator, count: int, optics: Optics, depth: float, fill: float = 0.9
) -> np.ndarray:
    """Uniform over the middle of the plane and over `depth`, as x y z r g b phase."""
    points = random.random((count, 7))
    points[:, :3] = (points[:, :3] - 0.5) * [*(fill * optics.extent), depth]
    points[:, 6] *= 2 * np.pi
    return points.astype(np.float32)


def random_pixels(random: np.random.Generator, count: int, optics: Optics) -> np.ndarray:
    return random.integers(0, [len(optics.wavelengths), *optics.size[::-1]], (count, 3))
