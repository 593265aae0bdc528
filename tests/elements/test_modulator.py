"""The modulator's elements against float64, on real scenes and files, and on a real X screen."""

import os
import shlex
import shutil
import struct
import subprocess
import time

import numpy as np
import pytest
from PIL import Image

from reference import modulator
from support.launching import collect, error_of, launch, relative_error, save

METHODS = ["phase", "double-phase", "amplitude", "single-sideband", "burckhardt"]
WAVELENGTHS = [638e-9, 520e-9, 450e-9]
OPTICS = {"x-spacing": 8e-6, "y-spacing": 6e-6, "z-origin": 0.05, "wavelengths": WAVELENGTHS}
HEIGHT, WIDTH = 37, 50
DICE = "holography/openholo/dice_100000.ply"


@pytest.fixture
def field(tmp_path):
    """Noise, which field.npy holds."""
    parts = np.random.default_rng(0).normal(size=(3, HEIGHT, 2 * WIDTH)).astype(np.float32)
    save(tmp_path / "field.npy", parts.view(np.complex64), "color:y:x", OPTICS)
    return parts.view(np.complex64)


def encoder(settings):
    method = "" if "method=" in settings else "method=phase"
    return f"arrayfilesrc location=field.npy ! cudaslmencode {method} {settings}"


def frame_of(line, folder, height=HEIGHT):
    launch(f"{line} ! filesink location=frame.raw", folder)
    return modulator.channels(np.fromfile(folder / "frame.raw", np.uint8), height)


@pytest.mark.parametrize("method", METHODS)
def test_levels_with_a_carrier_and_a_correction(method, field, tmp_path):
    cell = 3 if method == "burckhardt" else 1
    correction = np.random.default_rng(1).uniform(-9, 9, (3, HEIGHT, cell * WIDTH))
    np.save(tmp_path / "flat.npy", correction)
    y, x = np.indices((HEIGHT, WIDTH))
    path = np.sin(-0.008) * 8e-6 * x + np.sin(0.011) * 6e-6 * y
    added = (
        2 * np.pi * path / np.reshape(WAVELENGTHS, (3, 1, 1)) + correction[..., cell // 2 :: cell]
    )
    settings = f"method={method} bandwidth=0.6 carrier-x=-0.008 carrier-y=0.011 correction=flat.npy"

    wanted = modulator.drives(
        modulator.low_pass(field, 0.6, method == "single-sideband"), method, added
    )
    assert (
        modulator.level_errors(frame_of(encoder(settings), tmp_path), wanted, method).max() < 0.53
    )


@pytest.mark.parametrize(
    ("method", "side"), [("double-phase", 1), ("single-sideband", 1), ("single-sideband", -1)]
)
def test_the_filter_at_a_size_with_kernels_of_its_own(method, side, tmp_path):
    parts = np.random.default_rng(2).normal(size=(3, 64, 2 * 96)).astype(np.float32)
    field = parts.view(np.complex64)
    save(tmp_path / "field.npy", field, "color:y:x", OPTICS)
    path = np.sin(side * 0.011) * 6e-6 * np.arange(64)[:, None]
    added = 2 * np.pi * path / np.reshape(WAVELENGTHS, (3, 1, 1))
    passed = modulator.low_pass(field[:, ::side], 0.6, method == "single-sideband")[:, ::side]

    frame = frame_of(
        encoder(f"method={method} bandwidth=0.6 carrier-y={side * 0.011}"), tmp_path, 64
    )
    wanted = modulator.drives(passed, method, added)
    assert modulator.level_errors(frame, wanted, method).max() < 0.53


@pytest.mark.parametrize("kind", ["8-bit", "16-bit", "rgb", "palette"])
def test_png_correction_is_added_and_taken_out(kind, field, tmp_path):
    dtype, turn = (np.uint16, 65536) if kind == "16-bit" else (np.uint8, 256)
    shape = (HEIGHT, WIDTH, 3) if kind == "rgb" else (HEIGHT, WIDTH)
    levels = np.random.default_rng(2).integers(turn, size=shape, dtype=dtype)
    picture = Image.fromarray(levels)
    (picture.convert("P") if kind == "palette" else picture).save(tmp_path / "flat.png")
    added = 2 * np.pi / turn * (levels.transpose(2, 0, 1) if kind == "rgb" else levels)

    line = encoder("correction=flat.png")
    wanted = modulator.drives(field, "phase", added)
    assert modulator.level_errors(frame_of(line, tmp_path), wanted, "phase").max() < 0.51
    assert relative_error(collect(f"{line} ! cudaslmdecode", tmp_path), field / abs(field)) < 0.008


@pytest.mark.parametrize("order", [(2, 1, 0), (1, 2, 0), (1, 2), (2, 0)])
def test_each_wavelength_goes_to_its_own_channel(order, field, tmp_path):
    levels = np.random.default_rng(2).integers(256, size=(HEIGHT, WIDTH, 3), dtype=np.uint8)
    Image.fromarray(levels).save(tmp_path / "flat.png")
    order, line = list(order), encoder("correction=flat.png")
    usual = frame_of(line, tmp_path)
    replay = collect(f"{line} ! cudaslmdecode", tmp_path)

    fields = {**OPTICS, "wavelengths": [WAVELENGTHS[color] for color in order]}
    save(tmp_path / "field.npy", field[order], "color:y:x", fields)
    assert np.array_equal(frame_of(line, tmp_path)[order], usual[order])
    assert np.array_equal(collect(f"{line} ! cudaslmdecode", tmp_path), replay[order])
    assert np.array_equal(collect(f"{line} color=blue ! cudaslmdecode", tmp_path), replay[2:])

    plain = frame_of(encoder("primaries=in-order"), tmp_path)[: len(order)]
    assert np.array_equal(plain, frame_of(encoder(""), tmp_path)[order])


def test_wavelengths_of_one_primary_get_a_channel_each(field, tmp_path):
    usual = frame_of(encoder(""), tmp_path)
    fields = {**OPTICS, "wavelengths": [594e-9, 450e-9, 638e-9]}
    save(tmp_path / "field.npy", field, "color:y:x", fields)
    assert np.array_equal(frame_of(encoder(""), tmp_path), usual[[2, 0, 1]])


def test_a_table_for_each_wavelength(field, tmp_path):
    steps = np.linspace(0, 1, 33)
    table = np.stack([10 + 200 * steps**1.3, 255 * steps, 240 - 220 * steps**0.8])
    np.save(tmp_path / "table.npy", table)
    turns = modulator.drives(field.astype(complex), "phase")
    wanted = np.stack([np.interp(*pair) for pair in zip(turns, [steps] * 3, table, strict=True)])

    assert np.abs(frame_of(encoder("table=table.npy"), tmp_path) - wanted).max() < 0.51
    replay = collect(encoder("table=table.npy ! cudaslmdecode"), tmp_path)
    assert relative_error(replay, field / abs(field)) < 0.012
    blue = collect(encoder("table=table.npy color=blue ! cudaslmdecode"), tmp_path)
    assert np.array_equal(blue, replay[2:])


def test_bad_files_are_named(field, tmp_path):
    Image.new("L", (WIDTH, HEIGHT + 1)).save(tmp_path / "tall.png")
    Image.new("L", (WIDTH, HEIGHT)).save(tmp_path / "flat.bmp")
    Image.new("L", (WIDTH, HEIGHT)).save(tmp_path / "cut.png")
    os.truncate(tmp_path / "cut.png", 50)
    np.save(tmp_path / "nan.npy", np.full((HEIGHT, WIDTH), np.nan))
    np.save(tmp_path / "bent.npy", [0, 200, 100, 255])
    np.save(tmp_path / "high.npy", [0, 1023])
    for setting, words in {
        "correction=tall.png": "50 x 38",
        "correction=flat.bmp": "PNG or .npy",
        "correction=cut.png": "",
        "correction=nan.npy": "finite",
        "table=bent.npy": "200 to 100",
        "table=high.npy": "0 to 255",
    }.items():
        message = error_of(encoder(f"{setting} ! fakesink"), tmp_path)
        assert setting.split("=")[1] in message and words in message


def test_properties_replay_a_saved_picture(field, tmp_path):
    settings = "method=double-phase carrier-x=0.01"
    launch(encoder(f"{settings} ! pngenc ! filesink location=shown.png"), tmp_path)
    saved = collect(
        f"filesrc location=shown.png ! pngdec ! cudaslmdecode {settings} pixel-pitch-y=6e-6",
        tmp_path,
    )
    assert np.array_equal(saved, collect(encoder(f"{settings} ! cudaslmdecode"), tmp_path))


@pytest.fixture(scope="module")
def scenes(sample, tmp_path_factory):
    """A folder of green holograms: of the dice, and of a photograph that fills the plane."""
    folder = tmp_path_factory.mktemp("scenes")
    picture = np.asarray(Image.open(sample("holography/rgbd/TUM_color.png")))[None, ..., 1] / 255
    noise = np.exp(2j * np.pi * np.random.default_rng(3).random(picture.shape))
    for name, light in {"smooth": picture, "random": picture * noise}.items():
        optics = {"x-spacing": 8e-6, "wavelengths": [520e-9], "z-origin": 0.0}
        save(folder / "flat.npy", light.astype(np.complex64), "color:y:x", optics)
        launch(
            "arrayfilesrc location=flat.npy ! cudapropagate distance=0.02 ! "
            f"arrayfilesink location={name}.npy",
            folder,
        )
    launch(
        f"arrayfilesrc location={sample(DICE)} ! cudawrp phase=random wavelengths=<520e-9> ! "
        "arrayfilesink location=dice.npy",
        folder,
    )
    return folder


@pytest.mark.parametrize(
    ("scene", "method", "bandwidth", "least"),
    [
        ("smooth", "phase", 1, 0.75),
        ("random", "phase", 1, 0.75),
        ("smooth", "double-phase", 0.25, 0.999),
        ("smooth", "double-phase", 0.5, 0.98),
        ("random", "double-phase", 0.25, 0.96),
        ("random", "double-phase", 0.5, 0.63),
        ("dice", "phase", 1, 0.48),
        ("dice", "double-phase", 0.25, 0.72),
        ("dice", "double-phase", 0.5, 0.2),
        ("random", "amplitude carrier-y=0.016", 0.48, 0.999),
        ("random", "single-sideband", 1, 0.9996),
        ("random", "burckhardt", 1, 0.9999),
    ],
)
def test_correlation(scene, method, bandwidth, least, scenes):
    field = modulator.low_pass(
        np.load(scenes / f"{scene}.npy"), bandwidth, method == "single-sideband"
    )
    replay = collect(
        f"arrayfilesrc location={scene}.npy ! cudaslmencode method={method} bandwidth={bandwidth} "
        "! cudaslmdecode",
        scenes,
    )
    assert modulator.correlation(replay, field) >= least


@pytest.fixture
def screen(tmp_path):
    """A full-HD X server of our own: its display, and a function that reads its pixels."""
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")

    def read():
        dump = (tmp_path / "Xvfb_screen0").read_bytes()  # in the format of xwd
        header = struct.unpack_from(">25I", dump)
        start = header[0] + 12 * header[19]
        return modulator.channels(np.frombuffer(dump, np.uint8, 1080 * 1920 * 4, start), 1080)

    options = "-displayfd 1 -screen 0 1920x1080x24 -nolisten tcp -nocursor -fbdir"
    plain = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    command = ["Xvfb", *options.split(), tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=plain) as server:
        try:
            yield f":{int(server.stdout.readline())}", read
        finally:
            server.terminate()


def test_every_pixel_reaches_the_screen(screen, sample, tmp_path):
    display, read = screen
    source = f"arrayfilesrc location={sample(DICE)}"
    steps = "cudawrp phase=smooth ! cudaslmencode method=double-phase ! video/x-raw,format=BGRx"
    wanted = frame_of(f"{source} ! {steps}", tmp_path, 1080)
    assert len(np.unique(wanted)) == 256

    command = shlex.split(f"gst-launch-1.0 -q --no-fault {source} loop=true ! {steps} ! ximagesink")
    with subprocess.Popen(command, env={**os.environ, "DISPLAY": display}) as player:
        try:
            deadline = time.monotonic() + 120
            while wrong := np.count_nonzero(read() != wanted):
                assert player.poll() is None and time.monotonic() < deadline, f"{wrong} differ"
                time.sleep(0.2)
        finally:
            player.kill()
