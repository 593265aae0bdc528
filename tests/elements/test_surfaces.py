"""Holograms of meshes and Gaussian splats, against float64 and as their replays look."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from reference import holography, surfaces
from reference.holography import Optics
from support.launching import collect, relative_error, save
from support.scenes import CUBE, SIDES, mesh_ply, save_splats

GREEN = Optics((52, 40), wavelengths=(520e-9,), distance=0.001)
WRP = "cudawrp width=96 height=80 distance=0.002 depth-range=1e-4"
TURN = Rotation.from_euler("yx", [0.6, -0.3]).as_matrix()
TURNED = "rotate-y=0.6 rotate-x=-0.3"


def exact(points):
    points[:, 3], points[:, 6] = points[:, 4], 2 * np.pi * points[:, 2] / GREEN.wavelengths[0]
    return holography.exact_hologram(points, GREEN)


def source(scene, folder):
    axes = "splat:field" if np.ndim(scene) == 2 else "triangle:corner:field"
    return f"arrayfilesrc location={save(folder / 'scene.npy', np.float32(scene), axes)}"


def replay(line, folder, properties=""):
    return np.abs(collect(f"{line} ! {WRP} {properties} ! cudapropagate", folder))


def test_triangles_that_cut_each_other_match_float64(tmp_path):
    """Most are small, and one is vast."""
    random = np.random.default_rng(1)
    triangles = random.random((1100, 3, 6))
    sizes = np.where(np.arange(1100) % 200 == 90, 30, 2)[:, None, None]
    pixels = random.uniform(-28, 28, (1100, 1, 2)) + sizes * random.uniform(-1, 1, (1100, 3, 2))
    pixels[0] = [[-9000, 5], [9000, 7], [0, 9000]]
    triangles[..., :2] = np.round(256 * pixels) / 256 * 8e-6
    triangles[..., 2] *= 1e-3
    field = collect(f"{source(triangles, tmp_path)} ! {GREEN.element} fit=false", tmp_path)
    assert relative_error(field, exact(surfaces.draw_triangles(triangles, GREEN))) < 1e-2


def test_a_mesh_is_fitted_after_it_is_turned(tmp_path):
    triangles = np.random.default_rng(2).random((4, 3, 6)).astype(np.float32)
    field = collect(f"{source(triangles, tmp_path)} ! {GREEN.element} {TURNED}", tmp_path)
    places = triangles[..., :3].astype(np.float64)
    places = (places - (places.min(axis=(0, 1)) + places.max(axis=(0, 1))) / 2) @ TURN.T
    reach = np.abs(places).max(axis=(0, 1))
    scale = 0.45 * np.min(GREEN.extent / reach[:2])
    triangles[..., :3] = places * [scale, -scale, 2.5e-3 / reach[2]]
    assert relative_error(field, exact(surfaces.draw_triangles(triangles, GREEN))) < 1e-2


def test_splats_match_float64(tmp_path):
    random = np.random.default_rng(3)
    splats = random.random((1100, 14))
    splats[:, :3] = (splats[:, :3] - 0.5) * 5e-4
    splats[:, 7:10] = 8e-6 * np.exp(random.normal(-0.5, 1, (1100, 3)))
    splats[:, 10:] -= 0.5
    path = save_splats(tmp_path / "splats.ply", splats)
    field = collect(f"arrayfilesrc location={path} ! {GREEN.element} fit=false {TURNED}", tmp_path)
    assert relative_error(field, exact(surfaces.draw_splats(splats, GREEN, TURN))) < 1e-2


def test_a_tile_takes_all_of_very_many_splats(tmp_path):
    """On a GPU, a tile reads the masks of 32768 at a time, and lists 1024. Most miss the plane."""
    random = np.random.default_rng(5)
    splats = random.random((45000, 14))
    splats[:, :3] = splats[:, :3] * [9e-5, 9e-5, 1e-3] - [7e-5, 2e-5, 0]
    splats[:, 6:10] = [0.05, 1e-5, 1e-5, 1e-5]
    splats[2000:, 0] = 1e-2
    field = collect(f"{source(splats, tmp_path)} ! {GREEN.element} fit=false", tmp_path)
    truth = exact(surfaces.draw_splats(splats[:2000], GREEN, np.eye(3)))
    assert relative_error(field, truth) < 1e-2


def splat(x, z, color, opacity):
    return [x, 0, z, *color, opacity, 0.2, 0.2, 0.2, 1, 0, 0, 0]


def test_a_red_splat_is_red_and_a_transparent_one_is_dark(tmp_path):
    splats = [splat(-1, 0, [1, 0, 0], 0.999), splat(1, 0, [1, 1, 1], 1e-4)]
    splats += [splat(0, 1, [0, 0, 1], 0.6), splat(0, -1, [0, 1, 0], 0.999)]
    path = save_splats(tmp_path / "splats.ply", np.array(splats))
    light = replay(f"arrayfilesrc location={path}", tmp_path)
    np.testing.assert_allclose(light[..., :33].max(axis=(1, 2)), [1, 0, 0], atol=0.04)
    np.testing.assert_allclose(light[:, 40, 48], [0, 0.4, 0.6], atol=0.02)
    assert light[..., 70:].max() < 0.01


def test_a_lone_splat_fills_the_plane_and_a_stray_does_not_count(tmp_path):
    lone = replay(source([splat(5, 5, [1, 0, 0], 1)], tmp_path), tmp_path)[0]
    assert lone[40, 48] > 0.97 and lone[20, 48] > 0.2 and lone[2, 48] < 0.04

    splats = [splat(x, np.sin(x), [1, 1, 1], 0.5) for x in np.linspace(-1, 1, 200)]
    clean = replay(source(splats, tmp_path), tmp_path)
    strayed = replay(source([*splats, splat(0, 90, [0, 0, 0], 1)], tmp_path), tmp_path)
    assert relative_error(strayed, clean) < 1e-3


@pytest.mark.parametrize("name", ["Box.ply", "diamond.obj", "test_sphere.stl"])
def test_real_meshes_replay_as_solids(name, sample, assimp, tmp_path):
    """They are convex, so the light must fill the hull of their corners."""
    line = f"arrayfilesrc location={sample(f'holography/mesh/{name}')}"
    light = replay(line, tmp_path, TURNED)[1]
    places = collect(f"{line} variable=vertex", tmp_path)[:, :3]
    places = ((places - (places.min(axis=0) + places.max(axis=0)) / 2) @ TURN.T)[:, :2]
    places *= 0.45 * np.min([96, 80] / np.abs(places).max(axis=0)) * np.array([1, -1])
    pixels = surfaces.pixel_places(Optics((96, 80), (1, 1)))
    hull = Delaunay(places).find_simplex(pixels).reshape(80, 96) >= 0
    inside = light[ndimage.binary_erosion(hull, iterations=3)]
    assert inside.min() > 0.1 and inside.max() > 1.3 * inside.min()
    assert light[~ndimage.binary_dilation(hull, iterations=4)].max() < 0.08


def test_no_light_leaks_between_triangles(tmp_path):
    """A white sheet of triangles, some smaller than a pixel, hides a red one."""
    random = np.random.default_rng(4)
    places = np.vstack([CUBE[1::2, :2], random.uniform(-1, 1, (3000, 2))])
    sheet = np.ones((*Delaunay(places).simplices.shape, 6))
    sheet[..., :2] = places[Delaunay(places).simplices]
    behind = [[[x, y, 0, 1, 0, 0] for x, y in [(-1, -1), (1, -1), (0, 1)]]]
    light = replay(source([*sheet, *behind], tmp_path), tmp_path)
    np.testing.assert_allclose(light[:, 12:68, 20:76], 1, atol=0.015)


@pytest.mark.parametrize(
    ("color", "setting", "amplitudes"),
    [
        ([], "", [0.84, 0.84, 0.84]),
        ([], "shading=false", [1, 1, 1]),
        ([0, 0, 0], "", [0.84, 0.84, 0.84]),
        ([255, 0, 127.5], "", [0.84, 0, 0.42]),
    ],
)
def test_a_mesh_without_colours_of_its_own_is_shaded(color, setting, amplitudes, tmp_path):
    (tmp_path / "cube.ply").write_text(mesh_ply(np.hstack([CUBE, [color] * 8]), SIDES))
    light = replay("arrayfilesrc location=cube.ply", tmp_path, setting)
    np.testing.assert_allclose(light[:, 40, 48], amplitudes, atol=0.01)


def test_shading_ignores_winding_and_the_lamp_is_above_left(tmp_path):
    rim = [[1, 0, 0], [0, 1, 0], [-1, 0, 0], [0, -1, 0]]
    pyramid = np.array([[rim[i], rim[(i + 1) % 4], [0, 0, 1]] for i in range(4)])
    light = replay(source(pyramid, tmp_path), tmp_path)
    assert relative_error(replay(source(pyramid[:, ::-1], tmp_path), tmp_path), light) < 1e-4
    assert light[0, 30, 38] > light[0, 30, 58] > light[0, 50, 38] > light[0, 50, 58] > 0.19


def test_triangles_with_no_area_or_no_place_are_not_drawn(tmp_path):
    whole = [[-1, -1, 0], [1, -1, 0], [0, 1, 1]]
    spoilt = [[[0, 0, 1]] * 3, [[-1, 0, 1], [0, 0, 1], [1, 0, 1]], [*whole[:2], [np.nan, 0, 1]]]
    clean = replay(source([whole], tmp_path), tmp_path)
    assert np.array_equal(replay(source([whole, *spoilt], tmp_path), tmp_path), clean)
    assert not replay(source(spoilt, tmp_path), tmp_path).any()


def test_a_flattened_mesh_still_shows_its_front(tmp_path):
    front, back = ([[x, y, z, z, 1 - z, 0] for x, y in [(-1, -1), (1, -1), (0, 1)]] for z in (1, 0))
    light = replay(source([front, back], tmp_path), tmp_path, "depth-range=0")
    np.testing.assert_allclose(light[:, 45, 48], [1, 0, 0], atol=0.01)


def test_python_reads_meshes_and_pushes_any_number_of_triangles(img, tmp_path):
    (tmp_path / "cube.ply").write_text(mesh_ply(CUBE, SIDES))
    line = f"arrayfilesrc location={tmp_path / 'cube.ply'}"
    with img.Pipeline(line) as reader:
        cube = reader.pull()
    with img.Pipeline(WRP) as pipeline:
        whole, none = pipeline.map([cube, np.asarray(cube)[:0]], "triangle:corner:field")
    assert np.array_equal(whole, collect(f"{line} ! {WRP}", tmp_path)) and not np.any(none)
