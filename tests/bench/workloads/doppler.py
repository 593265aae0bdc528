"""Doppler from 200 frames, with 30 vectors of tissue that stands 50 dB above the flow."""

from functools import partial

import numpy as np

from bench.case import Case, Peer, Setup
from reference import doppler
from support.launching import relative_error

FRAMES, RANK = 200, 30
CHECKED_VOXELS = 2000


def pytorch_peer(data: np.ndarray, mode: str, precision: str) -> Peer:
    """`precision` is that of the Gram matrix and its vectors; the filter runs in complex64."""
    import torch

    series = torch.from_numpy(data).cuda().reshape(FRAMES, -1)

    def run() -> object:
        wide = series.to(getattr(torch, precision))
        clutter = torch.linalg.eigh(wide @ wide.mH)[1][:, -RANK:].to(torch.complex64)
        flow = torch.addmm(series, clutter, clutter.mH @ series, alpha=-1)
        return doppler.estimate(flow, mode, torch)

    return Peer(run, lambda _: torch.cuda.synchronize(), lambda image: image.cpu().numpy())


def flow(shape: tuple[int, int, int], mode: str, setup: Setup) -> Case:
    if setup.small:
        shape = (shape[0] // 8, min(shape[1], 2), shape[2] // 4)
    voxels = int(np.prod(shape))
    series = setup.noise((FRAMES, voxels))
    series += (70 * setup.noise((FRAMES, RANK))) @ setup.noise((RANK, voxels))

    blocks = (block.astype(np.complex128) for block in np.array_split(series, 32, axis=1))
    clutter = np.linalg.eigh(sum(block @ block.conj().T for block in blocks))[1][:, -RANK:]
    chosen = setup.random.integers(voxels, size=CHECKED_VOXELS)
    samples = series[:, chosen]
    truth = doppler.estimate(samples - clutter @ (clutter.conj().T @ samples), mode)

    data = series.reshape(FRAMES, *shape)
    return Case(
        line=f"cudadoppler mode={mode} ensemble={FRAMES} clutter-rank={RANK}",
        data=data,
        axes="frame:z:y:x",
        fields=doppler.FIELDS,
        error=lambda image: relative_error(image.ravel()[chosen], truth),
        limit=1e-5,
        peers={
            "PyTorch": partial(pytorch_peer, data, mode, "complex128"),
            "PyTorch fp32": partial(pytorch_peer, data, mode, "complex64"),
        },
    )


WORKLOADS = {
    "doppler-image": partial(flow, (256, 1, 256), "power"),
    "doppler-image-velocity": partial(flow, (256, 1, 256), "velocity"),
    "doppler-volume": partial(flow, (128, 64, 64), "power"),
}
