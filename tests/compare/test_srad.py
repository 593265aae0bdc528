"""cudasrad on real ultrasound pictures, and against the outputs of Rodinia's srad_v1."""

import numpy as np
import pytest

from reference import srad
from support.launching import collect, launch, relative_error, save

Image = pytest.importorskip("PIL.Image")


def read_grey(path):
    return np.asarray(Image.open(path).convert("L")).astype(int)


def despeckle(picture, properties, folder):
    height, width = picture.shape
    rows = np.pad(picture, ((0, 0), (0, -width % 4))).astype(np.uint8)
    rows.tofile(folder / "in.raw")
    launch(
        f"filesrc location=in.raw ! rawvideoparse format=gray8 width={width} height={height}"
        f" ! cudasrad {properties} ! filesink location=out.raw",
        folder,
    )
    return np.fromfile(folder / "out.raw", np.uint8).reshape(rows.shape)[:, :width].astype(int)


@pytest.mark.parametrize(
    ("expected", "region"),
    [
        ("rodinia_v1_openmp_100it_l0.5.pgm", ""),
        ("rodinia_v1_roi_100it_l0.5.png", "roi-x=210 roi-y=230 roi-width=64 roi-height=64"),
    ],
)
def test_rodinia(sample, tmp_path, expected, region):
    picture = read_grey(sample("srad/rodinia_image.pgm"))
    result = despeckle(picture, f"q0-mode=roi iterations=100 lambda=0.5 {region}", tmp_path)
    # Rodinia truncates where we round.
    assert np.abs(result - read_grey(sample(f"srad/{expected}"))).max() <= 1


def test_default_picture(sample, tmp_path):
    result = despeckle(read_grey(sample("srad/rodinia_image.pgm")), "", tmp_path)
    difference = np.abs(result - read_grey(sample("srad/mouse_heart_default_expected.png")))
    assert difference.max() <= 1
    assert difference.mean() < 1e-3


def test_decoded_clip(sample, tmp_path):
    """Every frame loses speckle and keeps its brightness, and its chroma is untouched."""
    clips = []
    for element in ("identity", "cudasrad"):
        launch(
            f"filesrc location={sample('srad/echo.mp4')} ! decodebin ! {element} ! videoconvert"
            " ! video/x-raw,format=I420 ! filesink location=clip.raw",
            tmp_path,
        )
        clips.append(np.fromfile(tmp_path / "clip.raw", np.uint8).reshape(30, -1, 320).astype(int))
    before, after = (clip[:, :228] for clip in clips)
    assert np.array_equal(clips[0][:, 228:], clips[1][:, 228:])
    assert np.abs(after.mean((1, 2)) - before.mean((1, 2))).max() < 0.5

    def roughness(luma):
        return np.abs(np.diff(luma[:, 60:180, 120:200], 2, axis=1)).mean((1, 2))

    assert (roughness(after) < 0.6 * roughness(before)).all()


@pytest.mark.parametrize("shape", [(700, 1204), (1031, 517)])
def test_large_image_matches_float64_everywhere(tmp_path, shape):
    image = np.random.default_rng(1).rayleigh(size=shape).astype(np.float32)
    path = save(tmp_path / "image.npy", image, "y:x")
    line = f"arrayfilesrc location={path} ! cudasrad q0-mode=fixed q0=0.4 iterations=12"
    result = collect(line, tmp_path)
    truth = srad.filter_window(image, 0, 0, max(shape), 0.4, 0.8, 12)
    assert relative_error(result, truth) < 5e-6
    assert np.abs(result / truth - 1).max() < 5e-5
