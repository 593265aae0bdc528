"""Holograms against the exact sum, propagation against NumPy, and real PLY files."""

from dataclasses import replace

import numpy as np
import pytest

from reference import holography
from reference.holography import Optics
from support.launching import collect, error_of, launch, relative_error, save

DICE = "holography/openholo/pointcloud_1470.ply"
RED = (638e-9,)

# Count, lowest and highest x y z, and the first colour.
CLOUDS = {
    "openholo/pointcloud_1470": (
        1470,
        (-0.365625, -0.533333, -0.492135),
        (0.36875, 0.530556, 0.87393),
        (6, 32, 14),
    ),
    "openholo/dice_100000": (
        7493,
        (-0.36875, -0.536111, -0.50484),
        (0.367188, 0.533333, 0.873955),
        (3, 18, 8),
    ),
    "ply/open3d_caixa7": (
        8558,
        (-0.351249, -0.382277, -0.988),
        (-0.212596, -0.17249, -0.89),
        (89, 91, 90),
    ),
    "ply/meshlab_color_bin": (114, (-1, -1, -1), (1, 1, 1), (209, 0, 122)),
    "ply/meshlab_color_ascii": (114, (-1, -1, -1), (1, 1, 1), (209, 0, 122)),
    "ply/whitespace": (3, (0.25, 0.1, 0), (0.75, 0.9, 0), (209, 0, 122)),
    "ply/happly_faces_first": (50, (-6.52431, -1.15809, -1.15809), (6.96323, 1.15809, 1.15809), ()),
    "ply/assimp_starts_with_nl": (8, (5.96753, 0, 0), (6.96753, 1, 1), ()),
    "ply/assimp_crlf_end": (8, (0, 0, 0), (1, 1, 1), ()),
    "ply/meshlab_float_color": (3, (0, 0, 0), (200, 200, 0), (0, 0, 255)),
}


def hologram(points, optics, folder, properties="fit=false"):
    path = save(folder / "points.npy", points, "point:field")
    return collect(
        f"arrayfilesrc location={path} ! {optics.element} phase=file {properties}", folder
    )


@pytest.mark.parametrize("name", CLOUDS)
def test_ply_has_its_count_and_bounds(name, sample, tmp_path):
    count, low, high, color = CLOUDS[name]
    path = sample(f"holography/{name}.ply")
    points = collect(f"arrayfilesrc location={path} variable=vertex", tmp_path)
    assert len(points) == count
    np.testing.assert_allclose(points[:, :3].min(axis=0), low, atol=1e-5)
    np.testing.assert_allclose(points[:, :3].max(axis=0), high, atol=1e-5)
    np.testing.assert_allclose(255 * points[0, 3:6], color, atol=1e-3)


def test_empty_ply_gives_a_dark_hologram(sample, tmp_path):
    path = sample("holography/ply/blender_empty.ply")
    field = collect(f"arrayfilesrc location={path} ! cudawrp width=40 height=30", tmp_path)
    assert field.shape == (3, 30, 40) and not field.any()


def test_truncated_ply_is_one_error(sample, tmp_path):
    path = tmp_path / "cut.ply"
    path.write_bytes(sample(DICE).read_bytes()[:30000])
    message = error_of(f"arrayfilesrc location={path} ! cudawrp ! fakesink")
    assert "cut.ply" in message and "truncated" in message and "1470" in message


def test_dice_match_the_exact_sum(sample, tmp_path):
    source = f"arrayfilesrc location={sample(DICE)}"
    dice = collect(source, tmp_path)

    small = Optics(size=(256, 192), distance=0.02)
    field = collect(f"{source} ! {small.element} phase=file occlusion=false", tmp_path)
    truth = holography.exact_hologram(holography.fit(dice, small), small)
    assert relative_error(field, truth) < 1e-2

    pixels = holography.random_pixels(np.random.default_rng(1), 600, Optics())
    field = collect(f"{source} ! cudawrp phase=file occlusion=false", tmp_path)
    truth = holography.exact_pixels(holography.fit(dice, Optics()), Optics(), pixels)
    assert relative_error(field[tuple(pixels.T)], truth) < 1e-2


def test_dice_replay_sharply_at_their_depths(sample, tmp_path):
    source = f"arrayfilesrc location={sample(DICE)}"
    optics = Optics(size=(768, 576), wavelengths=(520e-9,), distance=0.03)
    dice = holography.fit(collect(source, tmp_path), optics)
    x, y = np.rint(dice[:, :2] / optics.pitch + np.array(optics.size) // 2).astype(int).T
    launch(
        f"{source} ! {optics.element} occlusion=false ! arrayfilesink location=dice.npy", tmp_path
    )

    depths = np.linspace(-2.5e-3, 2.5e-3, 6)
    replay = "arrayfilesrc location=dice.npy ! cudapropagate distance={}"
    stack = np.array(
        [collect(replay.format(z - optics.distance), tmp_path)[0, y, x] for z in depths]
    )
    brightest = np.abs(stack).argmax(axis=0)
    assert np.mean(np.abs(depths[brightest] - dice[:, 2]) < 0.6e-3) > 0.95
    # A point peaks at 0.64 of its amplitude when it is on a pixel and exactly in focus.
    assert 0.45 < np.median(np.abs(stack).max(axis=0) / dice[:, 4]) < 0.64


@pytest.mark.parametrize(
    ("optics", "depth", "fill"),
    [
        (Optics((200, 150), distance=0.004), 5e-3, 1),  # a grid that is less than doubled
        (Optics((200, 150), (3.74e-6, 3.74e-6), distance=0.01), 5e-3, 0.9),
        (Optics((160, 160), (4.3e-6, 4.3e-6), RED, 0.01), 20e-3, 0.9),
        (Optics((301, 200), (3.74e-6, 3.74e-6), distance=0.1), 20e-3, 0.9),  # planes by colour
        (Optics((151, 97), (8e-6, 4.3e-6), RED, -0.02), 8e-3, 1),
        (Optics((160, 120), wavelengths=RED, distance=1), 12.7e-3, 0.9),  # the longest reach
        (Optics((40, 30), wavelengths=RED, distance=0.01), 12.7e-3, 1),  # and up to the edges
        (Optics((90, 70), wavelengths=RED, distance=0.01), 5.3e-3, 1),  # all that one window takes
        (Optics((120, 90), wavelengths=RED, distance=0.003), 2e-3, 1.9),  # points beside the plane
        (Optics((12, 540), wavelengths=RED, distance=0.2), 5e-3, 0.9),  # one 2D plan
        (Optics((9, 5), wavelengths=RED, distance=0.001), 5e-3, 1),  # smaller than a kernel
        (Optics((120, 90), wavelengths=RED, distance=-0.3), 2e-3, 1.9),  # far, and beside it
        (Optics((300, 40), wavelengths=RED, distance=0.03), 5e-3, 1),  # far along y alone
        (Optics((96, 96), wavelengths=RED, distance=0.027), 20e-3, 1),  # far for some planes
        (Optics((64, 48), distance=100), 5e-3, 1),
        # The GPU's own FFTs, on grids of 512 and 768.
        (Optics((600, 450), wavelengths=RED, distance=0.004), 5e-3, 1),
        (Optics((300, 401), wavelengths=RED, distance=0.015), 20e-3, 0.9),  # two planes
        (Optics((256, 256), wavelengths=RED, distance=0.052), 20e-3, 0.3),  # one of them far
        (Optics((64, 64), (1e-6, 1e-6), RED, 1e-4), 1e-4, 0.9),
    ],
)
def test_clouds_match_the_exact_sum(optics, depth, fill, tmp_path):
    points = holography.random_cloud(np.random.default_rng(2), 100, optics, depth, fill)
    truth = holography.exact_hologram(points, optics)
    assert relative_error(hologram(points, optics, tmp_path), truth) < 1e-2


@pytest.mark.parametrize(
    ("pitch", "depth"), [(3.74e-6, 1.93e-3), (6.4e-6, 8.1e-3), (8e-6, 3e-3), (8e-6, 12.7e-3)]
)
def test_points_at_the_ends_of_a_slab_stay_within_the_limit(pitch, depth, tmp_path):
    optics = Optics((192, 192), (pitch, pitch), RED, 0.002)
    points = holography.random_cloud(np.random.default_rng(3), 2, optics, 0, 0.3)
    points[:, 2] = [-depth / 2, depth / 2]
    truth = holography.exact_hologram(points, optics)
    assert relative_error(hologram(points, optics, tmp_path), truth) < 1e-2


@pytest.mark.parametrize("frequency", [0, 0.3, 0.55])
def test_gratings_on_the_pixel_grid_stay_within_the_limit(frequency, tmp_path):
    """Every point meets the kernel's table at the same place, so their errors add up."""
    optics = Optics((48, 40), wavelengths=RED, distance=0.001)
    x, y = np.mgrid[-10:10, -10:10].reshape(2, -1)
    points = np.ones((x.size, 7), np.float32)
    points[:, :3] = np.column_stack([x * 8e-6, y * 8e-6, 0 * x])
    points[:, 6] = np.pi * frequency * (x + y)
    truth = holography.exact_hologram(points, optics)
    assert relative_error(hologram(points, optics, tmp_path), truth) < 1e-2


def test_a_crowded_cloud_matches_the_exact_sum(tmp_path):
    optics = Optics((48, 40), wavelengths=RED, distance=0.002)
    points = holography.random_cloud(np.random.default_rng(4), 20_000, optics, 5e-3, 0.5)
    truth = holography.exact_hologram(points, optics)
    assert relative_error(hologram(points, optics, tmp_path), truth) < 1e-2


def test_both_forms_of_the_exact_sum_agree():
    optics, random = Optics((400, 384), wavelengths=RED, distance=0.06), np.random.default_rng(5)
    points = holography.random_cloud(random, 50, optics, 3e-3)
    pixels = holography.random_pixels(random, 200, optics)
    truth = holography.exact_hologram(points, optics)[tuple(pixels.T)]
    assert relative_error(holography.exact_pixels(points, optics, pixels), truth) < 2e-3


def test_the_spectral_sum_is_the_rayleigh_sommerfeld_sum():
    optics = Optics((48, 40), wavelengths=RED, distance=0.06)
    points = holography.random_cloud(np.random.default_rng(5), 20, optics, 3e-3).astype(float)
    truth = holography.spatial_sum(points, optics, 0)
    assert relative_error(holography.spectral_sum(points, optics, 0), truth) < 1e-3


def test_a_fitted_cloud_matches_the_sum_from_afar(tmp_path):
    optics = Optics((128, 96), distance=1)
    points = np.random.default_rng(7).random((30, 7), np.float32)
    fitted = holography.fit(points, optics)
    fitted[:, 6] = holography.random_phases(len(points))
    path = save(tmp_path / "points.npy", points, "point:field")
    line = f"arrayfilesrc location={path} ! {optics.element} phase=random occlusion=false"
    field = collect(line, tmp_path)
    assert relative_error(field, holography.exact_hologram(fitted, optics)) < 1e-2


def noise(optics):
    shape = (2, len(optics.wavelengths), *optics.size[::-1])
    parts = np.random.default_rng(6).standard_normal((*shape, 2), np.float32)
    return parts.view(np.complex64)[..., 0]


def propagated(field, optics, folder, explicit=True):
    fields = {
        "x-spacing": optics.pitch[0],
        "y-spacing": optics.pitch[1],
        "wavelengths": optics.wavelengths,
        "z-origin": -optics.distance,
    }
    path = save(folder / "field.npy", field, "frame:color:y:x", fields)
    setting = f"distance={optics.distance}" if explicit else ""
    return collect(f"arrayfilesrc location={path} ! cudapropagate {setting}", folder)


@pytest.mark.parametrize(
    "optics",
    [
        Optics((64, 48), distance=0.002),
        Optics((7, 540), distance=-0.001),  # one 2D plan
        Optics((32, 32), (0.3e-6, 0.3e-6), distance=0.8e-6),  # partly evanescent
    ],
)
@pytest.mark.parametrize("explicit", [True, False])
def test_near_propagation_matches_numpy(optics, explicit, tmp_path):
    field = noise(optics)
    truth = holography.angular_spectrum(field, optics, (2 * optics.size[0], 2 * optics.size[1]))
    assert relative_error(propagated(field, optics, tmp_path, explicit), truth) < 1e-4


@pytest.mark.parametrize("units", [2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 16, 18, 20])
@pytest.mark.parametrize("order", [1, -1], ids=["wide", "high"])
def test_every_length_of_the_fused_transforms(units, order, tmp_path):
    width, height = (128 * units, 256)[::order]
    optics = Optics((width, height), wavelengths=RED, distance=0.02)
    field = noise(optics)[:1]
    truth = holography.angular_spectrum(field, optics, (2 * width, 2 * height))
    assert relative_error(propagated(field, optics, tmp_path), truth) < 1e-4


@pytest.mark.parametrize(
    "optics",
    [
        Optics((25, 18), distance=1),
        Optics((25, 18), (8e-6, 5e-6), distance=-0.01),
        Optics((16, 16), (0.2e-6, 0.2e-6), distance=2e-6),
    ],
)
def test_far_propagation_is_the_rayleigh_sommerfeld_sum(optics, tmp_path):
    field = noise(optics)
    truth = holography.rayleigh_sommerfeld(field, optics)
    assert relative_error(propagated(field, optics, tmp_path, explicit=False), truth) < 1e-4


@pytest.mark.parametrize("distance", [0.008, -0.012, 0.03])
@pytest.mark.parametrize("size", [(200, 48), (48, 200)])
def test_propagation_holds_between_the_critical_distances(size, distance, tmp_path):
    """Of a field that is band-limited and dark at its edges, so that its samples define it."""
    optics = Optics(size, distance=distance)
    points = holography.random_cloud(np.random.default_rng(8), 40, optics, 0, 0.6)
    field = holography.exact_hologram(points, replace(optics, distance=0))[None].astype("c8")
    truth = holography.exact_hologram(points, optics)
    assert relative_error(propagated(field, optics, tmp_path).squeeze(), truth) < 3e-3
