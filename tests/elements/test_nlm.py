"""cudasrad method=nlm against float64."""

import numpy as np
import pytest

from reference import nlm
from support.launching import collect, launch, save, warnings_of


def speckle(shape, seed=1):
    """Four looks, on stripes of two reflectivities."""
    stripes = 1 + np.indices(shape).sum(0) // 23 % 2
    return (stripes * np.sqrt(np.random.default_rng(seed).gamma(4, 1 / 4, shape))).astype("f4")


def filtered(data, axes, properties, folder):
    path = save(folder / "in.npy", data, axes)
    line = f"arrayfilesrc location={path} ! cudasrad method=nlm {properties}"
    return collect(line, folder).reshape(data.shape)


# The sizes straddle the tiles of both back ends. The first has tiles that reach no border.
@pytest.mark.parametrize(
    ("shape", "radius", "gaps"),
    [
        ((110, 133), 7, False),
        ((65, 85), 10, True),
        ((33, 29), 1, True),
        ((3, 200), 4, False),
        ((7, 40, 61), 2, True),
        ((2, 103, 128), 2, False),
    ],
)
def test_arrays_match_float64(tmp_path, shape, radius, gaps):
    data = speckle(shape)
    if gaps:
        data[np.random.default_rng(2).random(shape) < 0.1] = np.nan
        data[..., 10:22, 5:17] = np.nan
    axes, exact = "z:y:x"[-2 * len(shape) + 1 :], data.astype(float)

    for properties, level in [
        ("", nlm.level_of(exact)),
        ("q0-mode=fixed q0=0.25 strength=2", 2 * nlm.LEVEL_OF_Q0 * 0.25**2),
    ]:
        result = filtered(data, axes, f"radius={radius} {properties}", tmp_path)
        np.testing.assert_allclose(result, nlm.filter_array(exact, level, radius), rtol=5e-5)


def test_each_entry_has_its_own_level_and_scale(tmp_path):
    images = np.stack([speckle((30, 41)) * 1e-25, speckle((30, 41), 2) ** 0.3 * 1e25])
    truth = [nlm.filter_array(image, nlm.level_of(image), 3) for image in images.astype(float)]
    result = filtered(images, "frame:y:x", "radius=3", tmp_path)
    np.testing.assert_allclose(result, truth, rtol=5e-5)


def test_the_level_comes_from_the_region(tmp_path):
    image = speckle((40, 80))
    image[:, 40:] **= 0.1
    rough, quiet = (
        filtered(image, "y:x", region, tmp_path) for region in ("roi-width=30", "roi-x=50")
    )
    assert np.diff(rough[:, :30]).std() < 0.3 * np.diff(quiet[:, :30]).std()


@pytest.mark.parametrize("properties", ["strength=0", "iterations=0"])
def test_idle_settings_change_nothing(tmp_path, properties):
    image = speckle((20, 31))
    assert np.array_equal(filtered(image, "y:x", properties, tmp_path), image)


@pytest.mark.parametrize("shape", [(1, 1), (4, 4), (40, 40)])
def test_flat_input_is_kept(tmp_path, shape):
    images = np.multiply.outer([0.7, 0, np.nan], np.ones(shape)).astype("f4")
    np.testing.assert_array_equal(filtered(images, "frame:y:x", "", tmp_path), images)


def test_video_matches_float64(tmp_path):
    picture = np.rint(110 + 50 * np.log(speckle((70, 92)))).astype(np.uint8)
    picture.tofile(tmp_path / "in.raw")
    launch(
        "filesrc location=in.raw ! rawvideoparse format=gray8 width=92 height=70"
        " ! cudasrad method=nlm ! filesink location=out.raw",
        tmp_path,
    )
    truth = nlm.filter_video(picture, nlm.level_of(np.exp(picture / 255), video=True))
    assert abs(np.fromfile(tmp_path / "out.raw", np.uint8).reshape(70, 92) - truth).max() < 0.52
    assert np.diff(truth).std() < 0.4 * np.diff(picture.astype(float)).std()


def test_a_radius_without_the_method_is_pointed_out():
    (warning,) = warnings_of("videotestsrc num-buffers=1 ! cudasrad radius=3 ! fakesink")
    assert "method=nlm" in warning
