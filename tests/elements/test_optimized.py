"""The default encoding, for a phase modulator behind a stop: its steps, its pictures and video."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from reference import modulator
from support.launching import collect, launch, relative_error, save

WAVELENGTHS = [638e-9, 520e-9, 450e-9]
OPTICS = {"x-spacing": 8e-6, "z-origin": 0.0, "wavelengths": [520e-9]}
HEIGHT, WIDTH = 96, 144
SCENE = modulator.scene(HEIGHT, WIDTH)


def replays(fields, folder, settings="", optics=OPTICS, decoder=""):
    """What leaves the stop, for frames of color:y:x."""
    save(folder / "fields.npy", np.asarray(fields, np.complex64), "time:color:y:x", optics)
    line = f"arrayfilesrc location=fields.npy ! cudaslmencode {settings} ! cudaslmdecode {decoder}"
    return collect(line, folder).reshape(np.shape(fields))


def rms(values):
    return np.sqrt(np.mean(np.abs(values) ** 2))


def speckles(shape, seed=0):
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return parts[0] + 1j * parts[1]


# On a GPU, a length that is a product of three radices has FFTs of its own. These use each radix
# in each stage, along each axis, and each kernel that is built for one length. The last two take
# the library's.
LENGTHS = [216, 512, 729, 1000, 1080, 1728, 3375, 4096]
SHAPES = [
    *((1, 64, width) for width in [*LENGTHS, 1920, 3840]),
    *((1, height, 64) for height in [*LENGTHS, 1152, 1200, 2160]),
    (3, 96, 160),
]


@pytest.mark.parametrize("shape", [*SHAPES, (2, 64, 70), (3, 37, 51)], ids=str)
def test_steps_against_float64(shape, tmp_path):
    is_bright = shape[1] <= 64
    field = 2 + speckles(shape) if is_bright else speckles(shape) * (np.arange(shape[2]) < 30)
    optics = {**OPTICS, "wavelengths": WAVELENGTHS[: shape[0]]}
    light = replays([field], tmp_path, "iterations=3 maximum=5 bits=16", optics, "bandwidth=1")[0]
    target = modulator.low_pass(field, 0.6) / 5
    start = modulator.double_phase(target) if is_bright else modulator.ripple(target)
    assert relative_error(light, modulator.optimized(target, start, 3)) < 2e-3


def test_the_stop_passes_the_field_over_its_automatic_maximum(tmp_path):
    field = SCENE * np.exp(1j * np.arange(3)).reshape(3, 1, 1)
    filtered = modulator.low_pass(field, 0.6)
    wanted = filtered / modulator.automatic_maximum(filtered)
    optics = {**OPTICS, "wavelengths": WAVELENGTHS}
    errors = [
        rms(replays([field * scale], tmp_path, settings, optics)[0] - wanted)
        for settings, scale in [("iterations=0", 1), ("", 1), ("", 1e-25), ("", 1e25)]
    ]
    assert max(errors[1:]) < 0.012 and errors[0] > 2 * errors[1]


def test_each_colour_has_its_own_band_beside_a_carrier(tmp_path):
    field = modulator.low_pass(SCENE, 0.2)
    optics = {**OPTICS, "wavelengths": WAVELENGTHS}
    settings = "carrier-x=0.018 maximum=1.2"
    together = replays([field] * 2, tmp_path, settings, optics)
    assert rms(together - field / 1.2) < 0.01

    assert np.array_equal(
        replays([field] * 2, tmp_path, f"{settings} color=sequential", optics), together
    )
    line = f"arrayfilesrc location=fields.npy ! cudaslmencode {settings} color=blue ! cudaslmdecode"
    assert np.array_equal(collect(line, tmp_path)[:, 0], together[:, 2])


def test_a_stop_may_be_a_little_too_wide(tmp_path):
    exact, wide = (replays([SCENE[1:2]], tmp_path, decoder=f"bandwidth={b}") for b in (0.6, 0.62))
    assert rms(wide - exact) < 0.005


def flat_score(path, folder, settings):
    """Of a picture that goes through the whole default line, pixel for pixel."""
    level = np.asarray(Image.open(path).convert("RGB")).transpose(2, 0, 1) / 255
    wanted = np.sqrt(np.where(level <= 0.04045, level / 12.92, ((level + 0.055) / 1.055) ** 2.4))
    height, width = wanted.shape[1:]
    replay = collect(
        f"filesrc location={path} ! pngdec ! cudawrp fit=false width={width + 64} "
        f"height={height + 64} distance=0.005 ! cudaslmencode {settings} ! "
        "cudaslmdecode ! cudapropagate",
        folder,
    )
    wanted = ndimage.gaussian_filter(wanted, (0, 0.5, 0.5))
    return modulator.psnr(abs(replay[:, 36:-36, 36:-36]), wanted[:, 4:-4, 4:-4])


def test_a_colour_picture_replays_cleanly(tmp_path):
    levels = (255 * modulator.scene(128, 192)).astype(np.uint8)
    Image.fromarray(levels.transpose(1, 2, 0)).save(tmp_path / "scene.png")
    assert flat_score(tmp_path / "scene.png", tmp_path, "") > 33
    assert flat_score(tmp_path / "scene.png", tmp_path, "method=phase") < 20


def test_a_photograph_replays_cleanly(sample, tmp_path):
    assert flat_score(sample("holography/rgbd/TUM_color.png"), tmp_path, "") > 35.5


def test_the_dice_stand_on_a_dark_background(sample, tmp_path):
    dice = sample("holography/openholo/dice_100000.ply")
    launch(
        f"arrayfilesrc location={dice} ! cudawrp width=512 height=384 "
        "wavelengths=<520e-9> distance=0.027 ! arrayfilesink location=dice.npy",
        tmp_path,
    )
    field, replay = (
        abs(collect(f"arrayfilesrc location=dice.npy ! {line} ! cudapropagate", tmp_path)[0])
        for line in ("identity", "cudaslmencode ! cudaslmdecode")
    )
    lit = field > 0.05 * field.max()
    background = ~ndimage.binary_dilation(lit, iterations=8)
    assert background.mean() > 0.3
    assert rms(replay[background]) < 0.02 * rms(replay[lit])


def lamp(left, brightness=1.0):
    """A small shaded patch on black, which takes many steps."""
    field = np.zeros((1, HEIGHT, WIDTH), complex)
    field[0, 30:60, left : left + 30] = brightness * (1 + speckles((30, 30)))
    return modulator.low_pass(field, 0.6)


def test_video_goes_on_from_the_last_frame(tmp_path):
    frames = np.array([lamp(40)] * 3 + [lamp(40) + lamp(44, 0.1)])
    maximum = abs(frames).max()
    warm, cold = (
        replays(frames, tmp_path, f"iterations=4 maximum={maximum} {more}")
        for more in ("", "warm-start=false")
    )
    assert np.array_equal(warm[0], cold[0]) and np.array_equal(cold[0], cold[2])
    for frame in (2, 3):
        wanted = frames[frame] / maximum
        assert rms(warm[frame] - wanted) < 0.7 * rms(cold[frame] - wanted)


def test_video_does_not_flicker(tmp_path):
    """A patch crosses the top of a noisy scene, and the bottom holds still."""
    frames = np.array([SCENE[1:2]] * 60)
    frames[:, :, :48] *= 1 + 0.02 * speckles((60, 1, 48, WIDTH)).real
    for index, frame in enumerate(frames):
        frame[0, 10:20, 2 * index : 2 * index + 10] = 0.9
    still = abs(replays(frames, tmp_path))[:, 0, 60:90]
    assert np.ptp(still.mean(axis=(1, 2))) < 0.002
    assert max(rms(change) for change in np.diff(still, axis=0)) < 0.012
    wanted = abs(modulator.low_pass(frames[-1], 0.6))[0, 60:90]
    assert modulator.psnr(still[-1], wanted) > modulator.psnr(still[0], wanted)


def test_a_glint_does_not_dim_the_rest_at_once(tmp_path):
    frames = np.array([SCENE[1:2]] * 4)
    frames[2, 0, 10:16, 70:76] = 1.6
    brightness = abs(replays(frames, tmp_path))[:, 0, 40:].mean(axis=(1, 2))
    assert abs(np.diff(np.log(brightness))).max() < 0.06


def test_fast_motion_does_not_flicker_but_a_cut_still_ends_it(tmp_path):
    """A patch that changes its brightness leaps to and fro above a part that holds still."""
    frames = np.zeros((13, 1, HEIGHT, WIDTH))
    frames[:, :, 60:90] = 0.3
    for index, frame in enumerate(frames):
        frame[0, 10:40, 10 + 30 * (index % 4) :][:, :30] = 1 if index % 3 else 0.8
    frames[-1] = SCENE[1:2].real
    video = replays(frames, tmp_path)
    brightness = abs(video[1:-1, 0, 65:85]).mean(axis=(1, 2))
    assert abs(np.diff(np.log(brightness))).max() < 0.03
    assert np.array_equal(video[-1], replays(frames[-1:], tmp_path)[0])


def test_a_cut_leaves_no_trace(tmp_path):
    scenes = [SCENE[:1], SCENE[2:] / 3, lamp(20, 5), lamp(90), 0 * lamp(0), SCENE[1:2]]
    video = replays(np.repeat(scenes, 2, axis=0), tmp_path)
    for index, scene in enumerate(scenes):
        assert np.array_equal(video[2 * index], replays([scene], tmp_path)[0]), index


def test_what_vanishes_without_a_cut_leaves_no_trace(tmp_path):
    frames = [lamp(20) + lamp(90, 0.08)] * 5 + [lamp(20)]
    last = replays(frames, tmp_path)[-1]
    fresh = replays(frames[-1:], tmp_path)[0]
    assert not np.array_equal(last, fresh)
    assert rms(last[0, 30:60, 90:120]) < 1.2 * rms(fresh[0, 30:60, 90:120])


def test_a_fade_never_flashes_and_a_flash_is_not_distorted(tmp_path):
    gains = [*np.linspace(1, 0.05, 20), 1]
    video = abs(replays([gain * SCENE[1:2] for gain in gains], tmp_path))
    assert np.diff(video[:-1].mean(axis=(1, 2, 3))).max() < 0.002
    assert modulator.psnr(video[-1], abs(modulator.low_pass(SCENE[1:2], 0.6))) > 38


@pytest.mark.parametrize("shape", [(1, HEIGHT, WIDTH), (1, 45, 63)], ids=str)
def test_black_replays_as_black(shape, tmp_path):
    black = np.zeros(shape)
    video = replays([black, black + 1, black, black + np.nan], tmp_path)
    assert max(rms(video[index]) for index in (0, 2, 3)) < 0.005
    assert abs(video[1] - 1).max() < 0.02


@pytest.mark.parametrize(
    "steps",
    [
        "distance=0.005 ! cudaslmencode ! cudaslmdecode ! cudapropagate",
        "distance=0 ! cudaslmencode optics=far ! cudaslmdecode bandwidth=0.5",
    ],
    ids=["near", "far"],
)
def test_black_frames_are_shown_black_and_change_no_other(steps, tmp_path):
    def shown(gains):
        np.array([255 * gain * SCENE[1].real for gain in gains], np.uint8).tofile(tmp_path / "film")
        size = f"width={WIDTH} height={HEIGHT}"
        video = f"video/x-raw,format=RGBx,{size.replace(' ', ',')}"
        launch(
            f"filesrc location=film ! rawvideoparse format=gray8 {size} ! cudawrp {size} {steps} ! "
            f"cudarender ! {video} ! filesink location=shown",
            tmp_path,
        )
        return np.fromfile(tmp_path / "shown", np.uint8).reshape(-1, HEIGHT, WIDTH, 4)[..., :3]

    film = shown([0, 1, 0, 1])
    assert film[::2].mean() < 5 and film[1].max() > 200
    assert np.array_equal(film[1::2], shown([1]).repeat(2, axis=0))
