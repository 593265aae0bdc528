"""cudasense's compressed sensing and partial Fourier, against float64, BART and phantoms."""

import shutil
import subprocess

import numpy as np
import pytest

from reference import nufft, sparse
from reference.sense import transform
from support.launching import collect, error_of, launch, relative_error, save

needs_bart = pytest.mark.skipif(not shutil.which("bart"), reason="bart is not installed")
TV = "regularization=time-tv"


def make_maps(space, coils=4):
    """Broad lobes with phase ramps, of unit norm over the coils."""
    places = np.ix_(*(np.linspace(-1, 1, size) for size in space))
    turns = np.exp(2j * np.pi * np.arange(coils) / coils)
    maps = [
        np.exp((t.real + 1j * t.imag) * places[-1] + (t.imag + 1j * t.real) * places[-2])
        for t in turns
    ]
    return np.stack([np.broadcast_to(m, space) for m in maps / np.linalg.norm(maps, axis=0)])


def make_phantom(size, beat=0.0):
    y, x = np.ix_(*2 * [np.linspace(-1, 1, size)])
    body = 0.5 * (np.hypot(x / 0.8, y / 0.9) < 1) + 0.3 * (np.hypot(x + 0.3, y + 0.4) < 0.15)
    heart = 0.5 * (np.hypot(x - 0.1, y - 0.1) < 0.25 + 0.08 * np.sin(2 * np.pi * beat))
    return (body + heart) * np.exp(1j * (x + 0.5 * y * y))


def pick_lines(random, size, share, centre):
    return ((random.random(size) < share) | (abs(np.arange(size) - size // 2) < centre))[:, None]


def reconstruct(folder, kspace, axes, properties, maps=None):
    save(folder / "kspace.npy", kspace.astype(np.complex64), axes)
    if maps is not None:
        save(folder / "maps.npy", maps.astype(np.complex64), axes[axes.index("coil") :])
        properties += " maps=maps.npy"
    return collect(f"arrayfilesrc location=kspace.npy ! cudasense {properties}", folder)


def combine(kspace, maps):
    return (transform(kspace, inverse=True) * maps.conj()).sum(0)


def by_bart(folder, options):
    for name in ("kspace", "maps"):
        launch(f"arrayfilesrc location={name}.npy ! arrayfilesink location={name}.cfl", folder)
    command = f"bart pics -w 1 -m {options} kspace maps image"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return collect("arrayfilesrc location=image.cfl", folder).squeeze()


@pytest.mark.parametrize(
    ("space", "scale", "gain"),
    [
        ((72, 80), 1, 1),
        ((37, 5), 1e-24, 1),
        ((9, 12, 20), 1e20, 3),
        ((3, 16, 16), 1, 1),
        ((192, 192), 1, 1),
        ((320, 11), 1, 1),
    ],
)
def test_wavelets_against_float64(tmp_path, space, scale, gain):
    random, maps = np.random.default_rng(1), make_maps(space)
    pattern = pick_lines(random, space[-2], 0.4, 2)
    kspace = (random.normal(size=(2, *maps.shape, 2)) @ [1, 1j]) * pattern
    kspace[1] *= 100
    axes = "echo:coil:y:x" if len(space) == 2 else "echo:coil:z:y:x"
    line = "regularization=wavelet lambda=0.05 iterations=12"
    images = reconstruct(tmp_path, kspace * scale, axes, line, maps * gain)

    for image, samples in zip(images, kspace, strict=True):
        adjoint = combine(samples, maps)
        truth = sparse.fista(
            lambda x: combine(pattern * transform(maps * x), maps),
            adjoint,
            sparse.shrink_wavelets,
            0.05 * abs(adjoint).max(),
            12,
        )
        assert relative_error(image, truth * scale / gain) < 1e-4


@pytest.mark.parametrize(("frames", "scale"), [(1, 1), (2, 1e-24), (3, 1e20), (11, 1)])
def test_time_tv_against_float64(tmp_path, frames, scale):
    """Each echo of each set is a series of its own."""
    random, maps = np.random.default_rng(2), make_maps((15, 20))
    patterns = random.random((2, frames, 3, 1, 15, 1)) < 0.5
    kspace = (random.normal(size=(2, frames, 3, *maps.shape, 2)) @ [1, 1j]) * patterns
    line = f"{TV} lambda=0.1 iterations=12"
    images = reconstruct(tmp_path, kspace * scale, "set:frame:echo:coil:y:x", line, maps)

    for which in (np.s_[0, :, 0], np.s_[1, :, 2]):

        def normal(series, masks=patterns[which]):
            return np.stack(
                [combine(m * transform(maps * x), maps) for m, x in zip(masks, series, strict=True)]
            )

        adjoint = np.stack([combine(samples, maps) for samples in kspace[which]])
        shrink = sparse.difference_shrinker(adjoint.shape)
        truth = sparse.fista(normal, adjoint, shrink, 0.1 * abs(adjoint).max(), 12)
        assert relative_error(images[which], truth * scale) < 1e-4


def make_cine(size, frames):
    random, maps = np.random.default_rng(3), make_maps((size, size), 8)
    truth = np.stack([make_phantom(size, frame / frames) for frame in range(frames)])
    kspace = [pick_lines(random, size, 0.11, 2) * transform(maps * image) for image in truth]
    return truth, np.stack(kspace), maps


def test_time_tv_recovers_a_cine(tmp_path):
    truth, kspace, maps = make_cine(64, 12)
    save(tmp_path / "maps.npy", maps.astype(np.complex64), "coil:y:x")
    save(tmp_path / "cine.npy", kspace.astype(np.complex64), "time:coil:y:x")
    line = "arrayfilesrc location=cine.npy {} ! cudasense maps=maps.npy {}"
    assert relative_error(collect(line.format("", ""), tmp_path), truth) > 0.15
    assert relative_error(collect(line.format("batch=12", TV), tmp_path), truth) < 0.05
    assert "batch" in error_of(line.format("", TV) + " ! fakesink", tmp_path)


def test_wavelets_recover_a_phantom_with_no_maps(tmp_path):
    truth, pattern = make_phantom(64), pick_lines(np.random.default_rng(4), 64, 0.2, 8)
    kspace = pattern * transform(make_maps((64, 64)) * truth)
    plain, image = (
        relative_error(abs(reconstruct(tmp_path, kspace, "coil:y:x", line)), abs(truth))
        for line in ("", "regularization=wavelet")
    )
    assert image < min(0.6 * plain, 0.04)


@pytest.mark.parametrize(
    ("frames", "spokes", "line"),
    [(1, 14, "regularization=wavelet"), (6, 8, TV)],
)
def test_spokes(tmp_path, frames, spokes, line):
    maps = make_maps((48, 48))
    truth = np.stack([make_phantom(48, frame / frames) for frame in range(frames)])
    paths = np.stack([nufft.radial(spokes, 96, 48, spokes * frame) for frame in range(frames)])
    samples = np.stack([nufft.forward(maps * x, k, 2) for x, k in zip(truth, paths, strict=True)])
    samples += np.random.default_rng(6).normal(0, 0.01, (*samples.shape, 2)) @ [1, 1j]
    np.save(tmp_path / "paths.npy", paths)
    save(tmp_path / "maps.npy", maps.astype(np.complex64), "coil:y:x")
    save(tmp_path / "spokes.npy", 1e-6 * samples.astype(np.complex64), "time:coil:readout:sample")
    start = f"arrayfilesrc location=spokes.npy trajectory=paths.npy batch={frames}"
    start += " ! cudasense maps=maps.npy"
    plain, error = (
        relative_error(1e6 * collect(f"{start} {more}", tmp_path).squeeze(), truth.squeeze())
        for more in ("", line)
    )
    assert error < min(0.65 * plain, 0.07)


@needs_bart
def test_wavelets_against_bart(tmp_path):
    truth, maps = make_phantom(48), make_maps((48, 48))
    kspace = pick_lines(np.random.default_rng(4), 48, 0.4, 6) * transform(maps * truth)
    kspace /= abs(combine(kspace, maps)).max()
    image = reconstruct(tmp_path, kspace, "coil:y:x", "regularization=wavelet", maps)
    assert relative_error(image, by_bart(tmp_path, "-l1 -n -r 0.002 -i 100 -u 0.05")) < 0.05


@pytest.mark.parametrize(("lines", "line"), [(np.s_[:, :24], ""), (np.s_[..., 40:], "lambda=0")])
def test_partial_fourier(tmp_path, lines, line):
    truth, maps = make_phantom(64), make_maps((64, 64))
    kspace = transform(maps * truth)
    kspace[lines] = 0
    plain, filled = (
        relative_error(reconstruct(tmp_path, kspace, "coil:y:x", line + more, maps), truth)
        for more in ("", " partial-fourier=true")
    )
    assert filled < min(plain / 4, 0.015)


def test_partial_fourier_leaves_a_whole_scan_alone(tmp_path):
    random, maps = np.random.default_rng(5), make_maps((15, 20))
    truth = random.normal(size=(15, 20, 2)) @ [1, 1j]
    line = "lambda=0 partial-fourier=true"
    image = reconstruct(tmp_path, transform(maps * truth), "coil:y:x", line, maps)
    assert relative_error(image, truth) < 1e-5
