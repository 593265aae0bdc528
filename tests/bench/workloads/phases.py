"""Phase-only holograms of a colour picture, from a cold start, to 8-bit frames in host memory.

The error is the RMS of the replayed amplitudes, where white is 1. So 0.01 is a PSNR of 40 dB. The
peers run the same steps, and leave their levels on the device.
"""

from functools import partial
from typing import Any

import numpy as np
from PIL import Image
from scipy import fft, ndimage

from bench.case import Case, Peer, Setup
from reference import modulator
from support.launching import SAMPLE_DATA, collect

WAVELENGTHS = [638e-9, 520e-9, 450e-9]
RGBD = SAMPLE_DATA / "holography" / "rgbd"
PITCH, ITERATIONS = 8e-6, 10
# The input repeats, so a warm start would flatter the score. It takes the same time.
ENCODER = "cudaslmencode warm-start=false"
LIMIT = 10 ** (-35.5 / 20)


def sizes(setup: Setup) -> tuple[int, int, float]:
    """The height, the width and the distance."""
    return (216, 384, 0.005) if setup.small else (1080, 1920, 0.1)


def fitted(picture: np.ndarray, height: int, width: int) -> np.ndarray:
    """Where cudawrp puts a picture, color:y:x, and as soft as its pupil makes it."""
    size, plane = np.array(picture.shape[1:]), np.array([height, width])
    step = (size / plane).max() / 0.9
    offset = (size - 1) / 2 - step * (plane // 2)
    soft = ndimage.gaussian_filter(picture, (0, 0.5, 0.5))
    shape = (len(picture), height, width)
    return np.asarray(ndimage.affine_transform(soft, [1, step, step], [0, *offset], shape, order=1))


def amplitudes(levels: np.ndarray) -> np.ndarray:
    """Of sRGB levels from 0 to 1."""
    return np.sqrt(np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4))


def propagate(field: np.ndarray, distance: float) -> np.ndarray:
    """By the angular spectrum, on a doubled grid."""
    height, width = field.shape[1:]
    squares = np.add.outer(*(fft.fftfreq(2 * size, PITCH) ** 2 for size in (height, width)))
    planes = []
    for plane, wavelength in zip(field, WAVELENGTHS, strict=True):
        transfer = np.exp(2j * np.pi * distance * np.sqrt(wavelength**-2 - squares))
        planes.append(fft.ifft2(fft.fft2(plane, squares.shape) * transfer)[:height, :width])
    return np.array(planes)


def replay_error(wanted: np.ndarray, distances: np.ndarray, frame: np.ndarray) -> float:
    """Each pixel is replayed at its own distance. Those where that is 0 do not count."""
    light = np.exp(2j * np.pi / 256 * modulator.channels(frame, wanted.shape[1]))
    passed, replay, scored = modulator.low_pass(light, 0.6), np.zeros(wanted.shape), distances > 0
    for distance in np.unique(distances[scored]):
        replay += np.abs(propagate(passed, -distance)) * (distances == distance)
    return modulator.misfit(replay[:, scored], wanted[:, scored])


def interior(shape: tuple[int, ...], height: int, width: int) -> np.ndarray:
    """The pixels that a picture of this shape covers, but for a rim."""
    covered = fitted(np.ones((1, *shape)), height, width)[0]
    return np.asarray(ndimage.minimum_filter(covered, height // 25) > 0.99)


def constants(field: np.ndarray) -> list[np.ndarray]:
    """The field, the stop, the stop with its dark ring, and the checkerboard. The stops also undo
    the gain of two unscaled FFTs."""
    fy, fx = (np.abs(2 * np.fft.fftfreq(size)) + 1e-12 for size in field.shape[1:])
    stops = [np.outer(fy < edge, fx < edge) / field[0].size for edge in (0.6, 0.63)]
    signs = 1 - 2 * (np.indices(field.shape[1:]).sum(axis=0) % 2)
    return [field, *(stop.astype(np.float32) for stop in stops), (1j * signs).astype(np.complex64)]


def encode(xp: Any, unit: Any, passed: Any, step: Any, *arrays: Any) -> Any:
    """For JAX or PyTorch, up to levels in floats. A sort would slow them, so the percentile is
    replaced by a share of the peak that is close to it."""
    field, stop, guard, signs = arrays
    target = passed(field, stop)
    target = target / (0.85 * abs(target).max())
    along = unit(target + 0.02 * unit(target.mean((1, 2)))[:, None, None])
    latest = ahead = unit(target + signs * xp.sqrt((1 - abs(target) ** 2).clip(0)) * along)
    for _ in range(ITERATIONS):
        latest, ahead = step(latest, ahead, target, passed(ahead, guard))
    return xp.round(xp.angle(latest) * (128 / np.pi)) % 256


def as_frame(levels: np.ndarray) -> np.ndarray:
    """BGRx, with red again as the padding."""
    return levels[[2, 1, 0, 0]].transpose(1, 2, 0).ravel()


def jax_peer(field: np.ndarray) -> Peer:
    import jax
    import jax.numpy as jnp

    def unit(values: Any) -> Any:
        return values * jax.lax.rsqrt(values.real**2 + values.imag**2 + 1e-30)

    def passed(values: Any, stop: Any) -> Any:
        """XLA scales an inverse FFT in a pass of its own, but fuses a conjugate."""
        return jnp.fft.fft2((stop * jnp.fft.fft2(values)).conj()).conj()

    def step(latest: Any, ahead: Any, target: Any, light: Any) -> Any:
        newer = unit(ahead + 1.25 * (target - light))
        return newer, newer + 0.8 * (newer - latest)

    compiled = jax.jit(lambda *arrays: encode(jnp, unit, passed, step, *arrays).astype(jnp.uint8))
    inputs = [jnp.asarray(array) for array in constants(field)]
    return Peer(lambda: compiled(*inputs), jax.block_until_ready, lambda x: as_frame(np.asarray(x)))


def torch_peer(field: np.ndarray) -> Peer:
    """Its compiler generates no code for complex numbers, so it runs eagerly."""
    import torch

    def passed(values: Any, stop: Any) -> Any:
        return torch.fft.ifft2(torch.fft.fft2(values).mul_(stop), norm="forward")

    def step(latest: Any, ahead: Any, target: Any, light: Any) -> Any:
        newer = torch.sub(ahead, light.sub_(target), alpha=1.25, out=light).sgn_()
        return newer, torch.lerp(latest, newer, 1.8)

    inputs = [torch.as_tensor(array, device="cuda") for array in constants(field)]
    return Peer(
        lambda: encode(torch, torch.sgn, passed, step, *inputs).to(torch.uint8),
        lambda _: torch.cuda.synchronize(),
        lambda levels: as_frame(levels.cpu().numpy()),
    )


def from_field(setup: Setup) -> Case:
    height, width, distance = sizes(setup)
    wanted = fitted(modulator.scene(height, width), height, width)
    field = propagate(wanted, distance).astype(np.complex64)
    peers = {"JAX": partial(jax_peer, field), "PyTorch": partial(torch_peer, field)}
    error = partial(replay_error, wanted, distance * interior((height, width), height, width))
    return Case(ENCODER, field, "color:y:x", error, LIMIT, peers=peers)


def from_video(setup: Setup) -> Case:
    """The frame is NV12, in the limited range of BT.709."""
    height, width, distance = sizes(setup)
    scene = modulator.scene(height, width)
    to_yuv = np.array(
        [[0.2126, 0.7152, 0.0722], [-0.1146, -0.3854, 0.5], [0.5, -0.4542, -0.0458]]
    ) * np.reshape([219, 224, 224], (3, 1))
    yuv = np.tensordot(to_yuv, scene, 1)
    luma = np.rint(yuv[0])
    chroma = np.rint(yuv[1:].reshape(2, height // 2, 2, -1, 2).mean(axis=(2, 4)))
    frame = np.concatenate([16 + luma.ravel(), 128 + chroma.transpose(1, 2, 0).ravel()])

    stored = [luma, *(ndimage.zoom(c, 2, order=1, mode="nearest", grid_mode=True) for c in chroma)]
    level = np.tensordot(np.linalg.inv(to_yuv), np.array(stored), 1).clip(0, 1)
    wanted = fitted(amplitudes(level), height, width)
    size = f"width={width},height={height}"
    return Case(
        line=f"cudawrp width={width} height={height} distance={distance} ! {ENCODER}",
        data=frame.astype(np.uint8),
        axes="",
        error=partial(replay_error, wanted, distance * interior((height, width), height, width)),
        limit=LIMIT,
        video=f"video/x-raw(memory:CUDALinear),format=NV12,colorimetry=bt709,{size}",
        video_out="video/x-raw,format=BGRx",
    )


def from_depths(setup: Setup) -> Case:
    """A desk, or a leaning picture without those files. Its 5 mm are scored in four slabs."""
    height, width, distance = sizes(setup)
    if RGBD.exists() and not setup.small:
        colors = np.asarray(Image.open(RGBD / "TUM_color.png").convert("RGB"))
        depths = np.asarray(Image.open(RGBD / "TUM_depth.png")).astype(np.uint16)
        depths = depths[tuple(ndimage.distance_transform_edt(depths == 0, return_indices=True)[1])]
    else:
        colors = (255 * modulator.scene(120, 160)).astype(np.uint8).transpose(1, 2, 0)
        depths = np.tile(np.linspace(5000, 9000, 160).astype(np.uint16), (120, 1))
    Image.fromarray(colors).save(setup.folder / "color.png")
    Image.fromarray(depths).save(setup.folder / "depth.png")
    field = collect(
        "filesrc location=color.png ! pngdec ! r.color filesrc location=depth.png ! pngdec ! "
        f"r.depth rgbdpoints name=r ! cudawrp width={width} height={height} distance={distance}",
        setup.folder,
    )

    nearness = np.interp(1 / depths, np.percentile(1 / depths, [1, 99]), [0, 3.999])
    z = (np.floor(fitted(nearness[None], height, width)[0]) - 1.5) * 5e-3 / 4
    wanted = fitted(amplitudes(colors.transpose(2, 0, 1) / 255), height, width)
    error = partial(replay_error, wanted, (distance - z) * interior(depths.shape, height, width))
    return Case(ENCODER, field, "color:y:x", error, 10 ** (-34 / 20))


WORKLOADS = {"slm-optimized": from_field, "slm-depths": from_depths, "video-to-slm": from_video}
