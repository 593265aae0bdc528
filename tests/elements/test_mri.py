"""The MRI elements against BART: its stored results for real scans, and the program if present."""

import shutil
import subprocess

import numpy as np
import pytest

from reference import mri
from support.launching import collect, error_of, launch, relative_error, save

LIMIT = 1e-5
INVERSE = "cudafft direction=inverse"


def read_cfl(path):
    """Slowest axis first, without the axes of length 1."""
    lines = path.with_suffix(".hdr").read_text().splitlines()
    sizes = [int(size) for size in lines[lines.index("# Dimensions") + 1].split()]
    return np.fromfile(path.with_suffix(".cfl"), "<c8").reshape(sizes[::-1]).squeeze()


@pytest.mark.parametrize(
    ("image", "elements"),
    [
        ("rss", f"{INVERSE} ! cudacoilsum"),
        ("rss", "cudacoilsum kspace=true"),
        ("mean", f"{INVERSE} ! cudacoilsum mode=mean"),
        ("mean", "cudacoilsum kspace=true mode=mean"),
        ("sense", f"{INVERSE} ! cudacoilprod maps=MAPS conjugate=true ! cudacoilsum mode=sum"),
        ("sense", f"{INVERSE} ! cudacoilsum mode=adjoint maps=MAPS"),
        ("sense", "cudacoilsum kspace=true mode=adjoint maps=MAPS"),
    ],
)
def test_head_scan(sample, tmp_path, image, elements):
    elements = elements.replace("MAPS", str(sample("mri/expected/brain16_maps.cfl")))
    result = collect(f"arrayfilesrc location={sample('mri/brain16.cfl')} ! {elements}", tmp_path)
    assert relative_error(result, read_cfl(sample(f"mri/expected/brain16_{image}.cfl"))) < LIMIT


@pytest.mark.parametrize(
    "elements", [f"{INVERSE} x-recon=160 ! cudacoilsum", "cudacoilsum kspace=true x-recon=160"]
)
def test_oversampled_readout(sample, tmp_path, elements):
    source = f"arrayfilesrc location={sample('mri/phantom2_os.cfl')}"
    expected = read_cfl(sample("mri/expected/phantom2_os_rss.cfl"))
    assert relative_error(collect(f"{source} ! {elements}", tmp_path), expected) < LIMIT


def test_numpy_scan_of_large_values(sample, tmp_path):
    path = sample("mri/cartesian_ksp.npy")
    line = f"arrayfilesrc location={path} axes=coil:y:x ! cudacoilsum kspace=true"
    line += " allow-aliasing=true"
    expected = np.linalg.norm(mri.coil_images(np.load(path)), axis=0)
    assert relative_error(collect(line, tmp_path), expected) < LIMIT


def test_maps_of_another_scan(sample):
    error = error_of(
        f"arrayfilesrc location={sample('mri/phantom2_os.cfl')} ! cudacoilsum kspace=true "
        f"mode=roemer maps={sample('mri/expected/brain16_maps.cfl')} ! fakesink"
    )
    assert "brain16_maps.cfl" in error and "16 x 128 x 128" in error and "2 x 160 x 320" in error


@pytest.mark.parametrize(
    ("axes", "shape", "maps_shape", "chosen"),
    [
        ("coil:y:x", (3, 5, 6), (2, 3, 5, 6), 1),
        ("slice:coil:y:x", (2, 3, 5, 6), (2, 3, 5, 6), None),
        ("frame:coil:y:x", (2, 3, 5, 6), (3, 5, 6), None),
        ("coil:z:y:x", (3, 4, 5, 6), (3, 4, 5, 6), None),
    ],
)
def test_plain_numpy_maps_take_their_axes_from_the_stream(
    tmp_path, axes, shape, maps_shape, chosen
):
    random = np.random.default_rng(1)
    data, maps = (random.normal(size=(*size, 2)) @ [1, 1j] for size in (shape, maps_shape))
    np.save(tmp_path / "data.npy", data.astype(np.complex64))
    np.save(tmp_path / "maps.npy", np.asfortranarray(maps))
    line = f"arrayfilesrc location=data.npy axes={axes} ! cudacoilprod maps=maps.npy"
    result = collect(f"{line} map-set={chosen or 0}", tmp_path)
    assert relative_error(result, data * (maps[chosen] if chosen else maps)) < LIMIT


@pytest.mark.parametrize(
    ("axes", "shape", "kept", "mode"),
    [
        ("frame:coil:y:x", (7, 8, 320, 320), (320, 320), "adjoint"),
        ("slice:coil:y:x", (6, 16, 256, 256), (251, 99), "adjoint"),
        ("frame:coil:y:x", (3, 8, 640, 372), (527, 320), "rss"),
        ("frame:coil:z:y:x", (2, 6, 7, 256, 320), (7, 250, 320), "adjoint"),
    ],
)
def test_batches_that_take_one_trip_on_the_gpu(tmp_path, axes, shape, kept, mode):
    random = np.random.default_rng(1)
    own_maps = axes.startswith("slice")
    data, maps = (
        random.standard_normal((*size, 2), np.float32).view("c8")[..., 0]
        for size in (shape, (*shape[not own_maps : 2], *kept))
    )
    line = f"arrayfilesrc location={save(tmp_path / 'k.npy', data, axes)}"
    line += f" ! cudacoilsum kspace=true mode={mode} y-recon={kept[-2]} x-recon={kept[-1]}"
    if mode == "adjoint":
        line += f" maps={save(tmp_path / 'maps.npy', maps, axes.removeprefix('frame:'))}"

    space = tuple(range(2, len(shape)))
    images = np.fft.ifftn(np.fft.ifftshift(data.astype("c16"), space), axes=space, norm="ortho")
    for axis, count in zip(space, kept, strict=True):
        images = images.take(np.arange(count) - count // 2, axis)
    truth = (images * maps.conj()).sum(1) if mode == "adjoint" else np.linalg.norm(images, axis=1)
    assert relative_error(collect(line, tmp_path), truth) < LIMIT


BART_SCRIPT = """
    zeros 14 {sizes} 1 1 1 1 1 1 1 1 1 {slices} zeros
    noise -s 1 zeros kspace
    repmat 4 2 zeros sets
    noise -s 2 sets maps
    slice 4 1 maps chosen
    fft -i -u 7 kspace images
    fmac -C -s 8 images chosen adjoint
    fmac -C -s 8 chosen chosen power
    invert power inverse
    fmac adjoint inverse roemer
    fmac roemer chosen expanded
    fft -u 7 expanded forward
"""


@pytest.mark.skipif(not shutil.which("bart"), reason="bart is not installed")
@pytest.mark.parametrize(
    ("sizes", "slices"),
    [("30 23 1 5", 3), ("9 14 6 4", 1), ("1 18 17 3", 1), ("12 10 1 1", 2)],
    ids=["slices", "volume", "no-readout", "one-coil"],
)
def test_roemer_and_forward_model_as_bart_does_them(tmp_path, sizes, slices):
    for command in BART_SCRIPT.format(sizes=sizes, slices=slices).strip().splitlines():
        subprocess.run(["bart", *command.split()], cwd=tmp_path, check=True)
    launch(
        "arrayfilesrc location=kspace.cfl"
        " ! cudacoilsum kspace=true mode=roemer maps=maps.cfl map-set=1 ! tee name=image"
        " ! queue ! arrayfilesink location=our_roemer.cfl"
        " image. ! queue ! cudacoilprod maps=maps.cfl map-set=1 ! cudafft"
        " ! arrayfilesink location=our_forward.cfl",
        tmp_path,
    )
    for name in ("roemer", "forward"):
        assert relative_error(read_cfl(tmp_path / f"our_{name}"), read_cfl(tmp_path / name)) < LIMIT
