"""Five elements in a row, for what the plumbing adds to their kernels' time."""

import numpy as np

from bench.case import Case, Setup
from reference import mri, srad
from support.launching import relative_error

Q0, STEP, ITERATIONS, WHITE = 0.25, 0.8, 20, 4


def mri_frame(setup: Setup) -> Case:
    """From k-space to a despeckled picture. The error is the largest, in grey levels."""
    coils, size = (4, 32) if setup.small else (32, 256)
    data, maps = setup.noise((coils, size, size)), setup.noise((coils, size, size))
    np.save(setup.folder / "maps.npy", maps)
    image = np.abs(mri.combine(mri.coil_images(data), "adjoint", maps))
    smooth = srad.filter_window(image, 0, 0, size, Q0, STEP, ITERATIONS)
    truth = 255 * np.minimum(smooth / WHITE, 1)
    picture = f"format=BGRx,width={size},height={size}"
    return Case(
        line=f"cudafft direction=inverse ! cudacoilprod maps={setup.folder / 'maps.npy'}"
        f" conjugate=true ! cudacoilsum mode=sum ! cudasrad q0-mode=fixed q0={Q0}"
        f" ! cudarender maximum={WHITE} colormap=gray"
        f' ! capsfilter caps="video/x-raw(memory:CUDALinear),{picture};video/x-raw,{picture}"',
        data=data,
        axes="coil:y:x",
        error=lambda pixels: float(np.abs(pixels.reshape(size, size, 4)[..., 1] - truth).max()),
        limit=0.52,
        latency=True,
    )


def tiny_transforms(setup: Setup) -> Case:
    """The worst case: each kernel is over before the host has launched the next. Four Fourier
    transforms cancel."""
    data = setup.noise((4, 64))
    truth = np.fft.fftshift(np.fft.fft(np.fft.ifftshift(data.astype(complex), 1), norm="ortho"), 1)
    return Case(
        line=" ! ".join(5 * ["cudafft axes=x"]),
        data=data,
        axes="y:x",
        error=lambda result: relative_error(result, truth),
        limit=1e-5,
        latency=True,
    )


WORKLOADS = {"five-mri": mri_frame, "five-tiny": tiny_transforms}
