"""What cudasrad's defaults keep and gain: backscatter, point targets, units and picture quality."""

import json

import numpy as np
import pytest

from support.launching import collect, error_of, launch, save

METHODS = ["", "method=dpad", "method=nlm"]


def source(data, folder, **fields):
    path = save(folder / "in.npy", data, "z:y:x"[-2 * data.ndim + 1 :], fields)
    return f"arrayfilesrc location={path}"


def despeckle(data, folder, properties="", **fields):
    line = f"{source(data, folder, **fields)} ! cudasrad {properties}"
    return collect(line, folder).reshape(data.shape).astype(float)


def fields_of(folder):
    return json.loads((folder / "collected.npy.json").read_text())["fields"]


def clutter(shape, seed=1):
    """Single-look, with a mean intensity of 1."""
    parts = np.random.default_rng(seed).normal(size=(2, *shape)) / np.sqrt(2)
    return (parts[0] + 1j * parts[1]).astype(np.complex64)


def decibels(intensity):
    return 10 * np.log10(intensity)


@pytest.mark.parametrize("method", [*METHODS, "q0-mode=roi", "q0-mode=median"])
def test_complex_samples_keep_their_mean_backscatter(tmp_path, method):
    texture = np.random.default_rng(2).lognormal(0, 0.6, (32, 32)).repeat(3, 0).repeat(3, 1)
    scene = clutter((96, 96)) * texture.astype("f4")
    result = despeckle(scene, tmp_path, method) ** 2
    assert abs(decibels(result.mean() / (abs(scene) ** 2).mean())) < 0.001
    assert np.diff(np.log(result)).std() < 0.4 * np.diff(np.log(abs(scene) ** 2)).std()


def test_complex_samples_come_out_in_the_units_asked_for(tmp_path):
    scene = clutter((40, 50))
    scene[20, 30], scene[:, :5] = 20j, 0
    intensity = despeckle(scene, tmp_path) ** 2
    assert "quantity" not in fields_of(tmp_path)
    np.testing.assert_allclose(despeckle(scene, tmp_path, "units=intensity"), intensity, 1e-5)
    assert fields_of(tmp_path)["quantity"] == "power"
    np.testing.assert_allclose(10 ** (despeckle(scene, tmp_path, "units=db") / 10), intensity, 1e-5)
    assert fields_of(tmp_path)["quantity"] == "db"
    real = despeckle(abs(scene) ** 2, tmp_path, quantity="power")
    np.testing.assert_allclose(real, intensity, 1e-4)


def test_ultrasound_keeps_its_mean_envelope(tmp_path):
    scene = clutter((40, 50))
    result = despeckle(scene, tmp_path, **{"sound-speed": 1540.0})
    assert result.mean() == pytest.approx(abs(scene).mean(), 1e-5)


def test_a_plane_of_depth_and_width_is_an_image(tmp_path):
    scene = clutter((2, 40, 50))
    line = f"arrayfilesrc location={save(tmp_path / 'plane.npy', scene, 'frame:z:x')} ! cudasrad"
    result = collect(line, tmp_path)
    np.testing.assert_allclose(result[1], despeckle(scene[1], tmp_path), 1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_sentinel_1_keeps_its_backscatter_on_land_and_at_sea(sample, tmp_path, method):
    tifffile = pytest.importorskip("tifffile")
    scene = tifffile.imread(sample("srad/s1_slc.tiff"))[100:500, 600:900].astype(np.complex64)
    before, after = abs(scene) ** 2, despeckle(scene, tmp_path, method) ** 2
    for part in np.s_[:], np.s_[:120], np.s_[320:]:
        assert abs(decibels(after[part].mean() / before[part].mean())) < 0.1
    assert after[320:].std() < 0.4 * before[320:].std()


# How each kind is made from complex samples, its caps, and how its result becomes an intensity.
KINDS = {
    "complex": (np.asarray, {}, np.square),
    "amplitude": (abs, {}, np.square),
    "int16": (lambda scene: np.rint(1e3 * abs(scene)).astype("i2"), {}, lambda x: (x / 1e3) ** 2),
    "intensity": (lambda scene: abs(scene) ** 2, {}, abs),
    "db": (lambda scene: decibels(abs(scene) ** 2), {"quantity": "db"}, lambda x: 10 ** (x / 10)),
}


@pytest.mark.parametrize(
    ("kind", "method", "shape"),
    [
        *[(kind, "", (130, 131)) for kind in KINDS],
        ("amplitude", "", (130, 132)),
        ("amplitude", "", (20, 36, 36)),
        ("complex", "", (3, 66, 66)),
        ("complex", "method=dpad", (130, 131)),
        ("amplitude", "method=nlm", (130, 131)),
    ],
)
def test_point_targets_keep_their_level(tmp_path, kind, method, shape):
    """They are 15 dB above the clutter, and some lie at the border."""
    make, fields, intensity_of = KINDS[kind]
    scene, targets = clutter(shape), np.zeros(shape, bool)
    targets[(slice(1, None, 16),) * len(shape)] = True
    scene[targets] = 10 ** (15 / 20)
    result = intensity_of(despeckle(make(scene), tmp_path, method, **fields))
    assert abs(decibels(result[targets]) - 15).max() < 0.01
    assert (result[~targets] > 3).mean() < 5e-4


def test_point_targets_beside_gaps_and_in_corners_keep_their_level(tmp_path):
    scene, targets = abs(clutter((64, 80))), np.zeros((64, 80), bool)
    scene[20:30] = scene[:, 40:42] = np.nan
    targets[np.ix_([0, 18, 31, 63], [0, 20, 37, 46, 79])] = True
    scene[targets] = 10
    np.testing.assert_array_equal(despeckle(scene, tmp_path)[targets], 10)


@pytest.mark.parametrize("kind", [np.float32, np.int16, np.complex64])
def test_the_no_data_value_comes_from_the_caps(tmp_path, kind):
    scene = clutter((30, 41)) * 1000
    scene = scene if kind == np.complex64 else np.ceil(abs(scene))
    missing = np.random.default_rng(3).random(scene.shape) < 0.1
    gaps = np.where(missing, np.nan, scene).astype(np.promote_types(kind, "f4"))
    expected = np.nan_to_num(despeckle(gaps, tmp_path), nan=-9999)
    marked = np.where(missing, -9999, scene).astype(kind)

    for properties, fields in ("", {"no-data": -9999.0}), ("no-data=-9999", {"no-data": 1.0}):
        np.testing.assert_allclose(
            despeckle(marked, tmp_path, properties, **fields), expected, 5e-5
        )
        assert fields_of(tmp_path)["no-data"] == -9999


@pytest.mark.parametrize(("looks", "kind"), [(1, "f4"), (4.4, "f4"), (1, "i2")])
def test_decibels_that_are_all_positive_are_refused(tmp_path, looks, kind):
    speckle = np.random.default_rng(4).gamma(looks, 1 / looks, (96, 120))
    scene = np.repeat([60.0, 72, 82], 40) + decibels(speckle)
    assert scene.min() > 0
    assert "units=db" in error_of(f"{source(scene.astype(kind), tmp_path)} ! cudasrad ! fakesink")
    result = despeckle(scene.astype(kind), tmp_path, "units=db")
    assert abs(result[:, 85:].mean() - 82) < 0.7 and result[:, 85:].std() < 0.7
    # Amplitudes of the same mean and deviation are taken as they are.
    amplitudes = 70 * np.sqrt(
        np.random.default_rng(4).gamma(40 * looks, 1 / (40 * looks), (96, 120))
    )
    assert despeckle(amplitudes.astype(kind), tmp_path).std() < 0.3 * amplitudes.std()


def test_coarse_speckle_in_positive_decibels_is_refused(tmp_path):
    taper = np.exp(-80 * np.fft.fftfreq(160) ** 2)
    scene = 90 + decibels(abs(np.fft.ifft2(clutter((160, 160)) * taper[:, None])) ** 2)
    assert "units=db" in error_of(f"{source(scene.astype('f4'), tmp_path)} ! cudasrad ! fakesink")


@pytest.mark.parametrize("name", ["microaneurysms", "gravel", "immunohistochemistry"])
def test_pictures_with_dark_detail_are_not_taken_for_decibels(tmp_path, name):
    picture = np.atleast_3d(getattr(pytest.importorskip("skimage.data"), name)())[:200, :, 0]
    scenes = np.multiply.outer([0.15, 0.3, 1], picture).astype("f4")
    for scene in scenes:
        assert despeckle(scene, tmp_path).mean() == pytest.approx(scene.mean(), 1e-4)


@pytest.mark.parametrize(("scale", "units"), [("linear", "amplitude"), ("db", "db")])
def test_rendered_video_is_filtered_on_its_own_scale(tmp_path, scale, units):
    scene = abs(clutter((64, 128))) * np.repeat([1, 8], 64).astype("f4")
    start = f"{source(scene, tmp_path)} ! cudarender scale={scale} maximum=30"
    start += " ! video/x-raw,format=GRAY8,width=128,height=64"

    def picture(rest):
        launch(f"{start} ! {rest} ! filesink location=out.raw", tmp_path)
        return np.fromfile(tmp_path / "out.raw", np.uint8).reshape(64, 128)

    before, after = picture("identity"), picture("videoconvert ! cudasrad")
    assert np.array_equal(after, picture(f"cudasrad units={units}"))
    for half in np.s_[:, :56], np.s_[:, 72:]:
        assert after[half].std() < 0.35 * before[half].std()
        assert after[half].mean() == pytest.approx(before[half].mean(), 0.03)


# The least gains in dB over the best Gaussian blur, by the defaults and by non-local means.
@pytest.mark.parametrize(
    ("name", "looks", "gains"),
    [
        ("camera", 1, (0.6, 1.5)),
        ("camera", 4, (1.2, 1.8)),
        ("coins", 1, (0.3, 0.6)),
        ("coins", 4, (0.3, 0.6)),
        ("shepp_logan_phantom", 4, (3, 3)),
    ],
)
def test_pictures_are_cleaner_than_after_the_best_blur(tmp_path, name, looks, gains):
    ndimage, data = map(pytest.importorskip, ("scipy.ndimage", "skimage.data"))
    truth = getattr(data, name)().astype(float)
    truth = truth * 255 / truth.max() + 1
    noise = np.random.default_rng(looks).gamma(looks, 1 / looks, truth.shape)
    scene = (truth * np.sqrt(noise)).astype("f4")

    def score(picture):
        gain = (picture * truth).sum() / (picture.astype(float) ** 2).sum()
        return -decibels(((gain * picture - truth) ** 2).mean())

    blur = max(score(ndimage.gaussian_filter(scene, sigma)) for sigma in np.geomspace(0.5, 3, 12))
    assert score(despeckle(scene, tmp_path)) > blur + gains[0]
    assert score(despeckle(scene, tmp_path, "method=nlm")) > blur + gains[1]
