"""Siemens twix files, against twixtools, their MRD conversions and the scanner's own image."""

import nibabel
import numpy as np
import pytest
import twixtools

from formats.test_mrd import noise, sidecar
from formats.test_rawdata import SUM, assert_equal, phantom
from support import mrd, twix
from support.launching import collect, error_of, launch, relative_error, warnings_of

SOURCE = "arrayfilesrc location=scan.dat"


def write(folder, values, readouts, centers=(0, 0), is_vb=False, earlier=()):
    scan = twix.measurement(values, readouts, centers, is_vb)
    (folder / "scan.dat").write_bytes(scan if is_vb else twix.file(*earlier, scan))


def read_with_twixtools(path):
    """The imaging readouts, in order, as coil:readout:sample."""
    skipped = dict.fromkeys(["parse_prot", "parse_geometry", "parse_pmu", "verbose"], False)
    readouts = twixtools.read_twix(str(path), **skipped)[-1]["mdb"]
    return np.stack([one.data for one in readouts if one.is_image_scan()], 1)


@pytest.mark.parametrize("name", ["gre", "sol22"])
def test_samples_are_those_of_twixtools(name, sample, tmp_path):
    path = sample(f"mri/scanner/{name}.dat")
    assert_equal(
        collect(f"arrayfilesrc location={path}", tmp_path), read_with_twixtools(path).conj()
    )


@pytest.mark.parametrize("name", ["epi", "sol22"])
def test_file_and_its_conversion_give_one_image(name, sample, tmp_path):
    for kind in "dat", "h5":
        line = f"arrayfilesrc location={sample(f'mri/scanner/{name}.{kind}')} {SUM}"
        launch(f"{line} ! arrayfilesink location={kind}.nii", tmp_path)
    ours, converted = (nibabel.load(tmp_path / f"{kind}.nii") for kind in ("dat", "h5"))
    assert relative_error(ours.get_fdata(), converted.get_fdata()) < 1e-6
    np.testing.assert_allclose(ours.affine, converted.affine, atol=1e-4)


def test_product_scan_lies_as_in_the_patient(sample, tmp_path):
    line = f"arrayfilesrc location={sample('mri/scanner/gre.dat')} {SUM}"
    launch(f"{line} ! arrayfilesink location=gre.nii", tmp_path)
    image = nibabel.load(tmp_path / "gre.nii")
    turned = np.fromfile(sample("mri/expected/phantom2_os_rss.cfl"), "c8").real.reshape(160, 160)
    assert relative_error(image.get_fdata().squeeze().T[1:, 1:], turned[:0:-1, :0:-1]) < 1e-5
    np.testing.assert_allclose(image.affine @ [80, 80, 0, 1], [2.59, -53.92, -54, 1], atol=0.01)
    np.testing.assert_allclose(image.affine[:3, 1] / 1.25, [0, -0.999, -0.038], atol=1e-3)


@pytest.mark.parametrize("is_vb", [False, True])
def test_counters_become_axes_and_other_readouts_stay_out(is_vb, tmp_path):
    kspace, heights = noise(2, 2, 3, 2, 6, 8), [0, 8, 4]
    others = twix.FEEDBACK, twix.PHASE_CORRECTION, twix.DUMMY, twix.NOISE
    readouts = [mrd.readout(noise(2, 8), 3, flags=flags) for flags in others]
    for time, echo, level in np.ndindex(2, 2, 3):
        members = {"repetition": time, "contrast": echo, "position": (0, 0, heights[level])}
        stored = kspace[time, echo, heights[level] // 4, ..., :: -1 if echo else 1]
        readouts += mrd.lines(stored, slice=level, flags=echo * twix.REVERSED, **members)
    counts = {"lRepetitions": 1, "lContrasts": 2, "sSliceArray.lSize": 3}
    counts["t" * 10000] = 0  # twixtools tells VB by the length of its header
    write(tmp_path, twix.settings(4, 6) | counts, readouts, is_vb=is_vb)

    assert_equal(collect(SOURCE, tmp_path), kspace.conj())
    assert sidecar(tmp_path)["axes"] == "time:echo:slice:coil:y:x"
    expected = {"x-recon": 4, "y-spacing": 2e-3, "slice-spacing": 4e-3, "slice-thickness": 3e-3}
    assert {key: sidecar(tmp_path)["fields"][key] for key in expected} == pytest.approx(expected)
    assert twix.PATIENT not in str(sidecar(tmp_path))
    # The writer is right if another reader agrees, though that one does not know dummies.
    assert_equal(read_with_twixtools(tmp_path / "scan.dat")[:, 1:7], kspace[0, 0, 0])


def test_oversampled_slab_with_partial_fourier_and_an_asymmetric_echo(tmp_path):
    kspace = np.zeros((2, 6, 10, 16), "c8")
    kspace[:, 1:, 2:, 4:] = noise(2, 5, 8, 12)
    slab = {"sKSpace.ucDimension": 4, "sKSpace.lPartitions": 6, "sKSpace.lImagesPerSlab": 4}
    slab |= {"sKSpace.dSliceOversamplingForDialog": 0.5, "phaseOversampling": 0.25}
    slab |= {"sKSpace.lPhaseEncodingLines": 10, "iNoOfFourierLines": 8, "iNoOfFourierPartitions": 5}
    readouts = mrd.lines(kspace[:, 1:, 2:, 4:], center_sample=4)
    write(tmp_path, twix.settings(8, 8) | slab, readouts, centers=(3, 2))
    assert_equal(collect(SOURCE, tmp_path), kspace.conj())
    assert [sidecar(tmp_path)["fields"][f"{axis}-recon"] for axis in "xyz"] == [8, 8, 4]


@pytest.mark.parametrize("size", [(24, 40), (80, 128)])
def test_pulseq_scan_takes_its_size_from_the_readouts(size, tmp_path):
    dummy = {"tSequenceFileName": '"%CustomerSeq%\\Pulseq"', "sKSpace.ucDimension": 4}
    dummy |= {"iNoOfFourierLines": 1, "iNoOfFourierPartitions": 1}
    kspace = noise(2, *size)
    write(tmp_path, twix.settings(64, 64) | dummy, mrd.lines(kspace))
    assert_equal(collect(SOURCE, tmp_path), kspace.conj())
    assert not {"x-recon", "x-spacing", "y-spacing"} & set(sidecar(tmp_path)["fields"])


def test_noise_of_an_earlier_measurement_is_matched_by_coil(backend, tmp_path):
    """It is of more coils, in another order, and beside that of the body coil."""
    quiet, kspace = noise(3, 3) @ noise(3, 64), phantom()
    adjustment = [mrd.readout(part, flags=twix.NOISE) for part in (quiet, noise(2, 64))]
    adjustment += mrd.lines(noise(3, 4, 8))
    earlier = [
        twix.measurement(twix.settings(4, 4, "BCA"), adjustment),
        twix.measurement(twix.settings(4, 4, "BCA"), adjustment[2:]),
    ]
    write(tmp_path, twix.settings(16, 32, "AB"), mrd.lines(kspace), earlier=earlier)
    whitened = collect(f"{SOURCE} ! cudacoilcompress compress=false", tmp_path)
    own = quiet[[2, 0]].conj().astype(complex) / 0.793**0.5
    truth = np.linalg.solve(
        np.linalg.cholesky(own @ own.conj().T / 63), kspace.conj().reshape(2, -1)
    )
    power, true_power = (np.linalg.norm(k.reshape(2, -1), axis=0) for k in (whitened, truth))
    assert relative_error(power / power.max(), true_power / true_power.max()) < 1e-4

    write(tmp_path, twix.settings(16, 32, "AD"), mrd.lines(kspace), earlier=earlier)
    unwhitened = collect(f"{SOURCE} ! cudacoilcompress compress=false", tmp_path)
    # The tensor cores take each sample in two parts, which can change its last bit.
    assert relative_error(unwhitened, kspace.conj()) <= (1e-6 if backend == "cuda" else 0)


@pytest.mark.parametrize("is_vb", [False, True])
def test_truncated_file_is_an_error_that_says_so(is_vb, tmp_path):
    write(tmp_path, twix.settings(16, 32), mrd.lines(phantom()), is_vb=is_vb)
    whole = (tmp_path / "scan.dat").read_bytes()
    last = whole.index(phantom()[1, 31].tobytes()) + 256
    for size in 100, whole.index(b"MeasYaps"), last, last + 200, last - 1000:
        (tmp_path / "scan.dat").write_bytes(whole[:size])
        assert "scan.dat is truncated" in error_of(f"{SOURCE} ! fakesink", tmp_path)
    kspace = collect(f"{SOURCE} allow-incomplete=true", tmp_path)
    assert_equal(kspace, phantom().conj() * (np.arange(32) < 30)[:, None])


@pytest.mark.parametrize(
    ("words", "values"),
    [
        ("multiband", {"sSliceAcceleration.lMultiBandFactor": 2}),
        ("set arrayfilesrc's property trajectory", {"sKSpace.ucTrajectory": 2}),
        ("-4 for sKSpace.lBaseResolution", {"sKSpace.lBaseResolution": f"-4 {twix.PATIENT}"}),
        ("takes 1 of the 3 values", {"lRepetitions": 2}),
    ],
)
def test_errors_name_their_cause_and_not_the_patient(words, values, tmp_path):
    write(tmp_path, twix.settings(4, 6) | values, mrd.lines(noise(2, 6, 8)))
    message = error_of(f"{SOURCE} ! fakesink", tmp_path)
    assert words in message and "scan.dat" in message and twix.PATIENT not in message


def test_pulseq_on_xa_asks_which_way_up(tmp_path):
    kspace, values = noise(2, 6, 8), twix.settings(4, 6) | {"SoftwareVersions": "syngo MR XA61"}
    write(tmp_path, values, mrd.lines(kspace))
    assert_equal(collect(SOURCE, tmp_path), kspace.conj())
    values |= twix.settings(8, 6) | {"tSequenceFileName": '"%CustomerSeq%\\pulseq"'}
    write(tmp_path, values, mrd.lines(kspace))
    assert "Set conjugate" in error_of(f"{SOURCE} ! fakesink", tmp_path)
    assert_equal(collect(f"{SOURCE} conjugate=never", tmp_path), kspace)


def test_mixed_receiver_gains_are_an_error(tmp_path):
    kspace = noise(2, 6, 8)
    readouts = [mrd.readout(kspace[:, y], y, flags=twix.OTHER_GAIN * (y == 3)) for y in range(6)]
    write(tmp_path, twix.settings(4, 6), readouts)
    assert "mixes receiver gains" in error_of(f"{SOURCE} ! fakesink", tmp_path)


def test_one_other_gain_for_all_lines_is_read(tmp_path):
    kspace = noise(2, 6, 8)
    readouts = [mrd.readout(kspace[:, y], y, flags=twix.OTHER_GAIN) for y in range(6)]
    write(tmp_path, twix.settings(4, 6), readouts)
    assert not warnings_of(f"{SOURCE} ! arrayfilesink location=k.npy", tmp_path)
    assert_equal(np.load(tmp_path / "k.npy"), kspace.conj())
