"""Despeckling float images and volumes. Times are per iteration."""

from functools import partial, reduce

import numpy as np

from bench.case import Case, Peer, Setup
from reference import diffusion, srad
from support.launching import relative_error

ITERATIONS, Q0, LAMBDA = 20, 0.25, 0.8
WINDOW = 128
PERIOD = {2: 64, 3: 16}  # by rank; what a border does further in than this is below 1e-7


def jax_peer(image: np.ndarray) -> Peer:
    import jax
    import jax.numpy as jnp

    @jax.jit
    def despeckle(values: np.ndarray) -> np.ndarray:
        for _ in range(ITERATIONS):
            # Without the barrier XLA fuses iterations by recomputing them for each neighbour.
            values = jax.lax.optimization_barrier(srad.iterate(values, Q0**2, LAMBDA, jnp))
        return values

    on_device = jax.device_put(image)
    return Peer(lambda: despeckle(on_device), jax.block_until_ready, np.asarray)


def despeckling(height: int, width: int, setup: Setup) -> Case:
    if setup.small:
        height, width = max(height // 16, WINDOW), max(width // 16, WINDOW)
    image = np.exp(setup.random.random((height, width), dtype=np.float32))

    last = (height - WINDOW, width - WINDOW)
    corners = [(0, 0), (0, last[1]), (last[0], 0), last]
    corners += [tuple(setup.random.integers(0, last, endpoint=True)) for _ in range(4)]
    truth = [srad.filter_window(image, y, x, WINDOW, Q0, LAMBDA, ITERATIONS) for y, x in corners]

    def error(result: np.ndarray) -> float:
        windows = [result[y : y + WINDOW, x : x + WINDOW] for y, x in corners]
        return relative_error(np.stack(windows), np.stack(truth))

    return Case(
        line=f"cudasrad q0-mode=fixed q0={Q0} lambda={LAMBDA} iterations={ITERATIONS}",
        data=image,
        axes="y:x",
        error=error,
        limit=5e-5,
        peers={"JAX": partial(jax_peer, image)},
        parts=ITERATIONS,
    )


def copy_peer(data: np.ndarray) -> Peer:
    """A copy for each iteration. It filters nothing, so its error is that of the input."""
    import torch

    source = torch.from_numpy(data).cuda()
    target = torch.empty_like(source)

    def run() -> torch.Tensor:
        for _ in range(ITERATIONS):
            target.copy_(source)
        return target

    return Peer(run, lambda _: torch.cuda.synchronize(), lambda result: result.cpu().numpy())


def periodic(shape: tuple[int, ...], mode: str, region: int | None, setup: Setup) -> Case:
    """Data that repeats, so that a model of three periods an axis gives all of the result.

    `region` is the side of a cube at the origin, or None for everything.
    """
    period = PERIOD[len(shape)]
    if setup.small:
        shape = (4 * period,) * len(shape)
    cell = np.exp(setup.random.random((period,) * len(shape), dtype=np.float32))
    model = np.tile(cell, (3,) * len(shape)).astype(np.float64)
    # Along each axis, the sample of the model that stands for each of the data.
    places = [np.arange(size) % period + period for size in shape]
    for place in places:
        place[:period] -= period
        place[-period:] += period
    data = model.astype(np.float32)[np.ix_(*places)]
    counts = [np.bincount(place[:region], minlength=3 * period) for place in places]
    weights = reduce(np.multiply.outer, counts)

    for _ in range(ITERATIONS):
        measured = np.average(model**2, weights=weights) / np.average(model, weights=weights) ** 2
        level = measured - 1 if mode == "roi" else Q0**2
        model = diffusion.iterate(model, level, LAMBDA, "srad", "rational")

    def error(result: np.ndarray) -> float:
        slices = [0, -1, *setup.random.integers(0, shape[0], 30)]
        return relative_error(result[slices], model[np.ix_(places[0][slices], *places[1:])])

    options = [f"q0={Q0}"] if mode == "fixed" else []
    if region:
        options += [f"roi-{side}={region}" for side in ("width", "height", "depth")[: len(shape)]]
    return Case(
        line=f"cudasrad q0-mode={mode} lambda={LAMBDA} iterations={ITERATIONS} {' '.join(options)}",
        data=data,
        axes=":".join("zyx"[-len(shape) :]),
        error=error,
        limit=5e-5,
        peers={"a copy": partial(copy_peer, data)} if mode == "fixed" else {},
        parts=ITERATIONS,
    )


WORKLOADS = {
    "srad-1080": partial(despeckling, 1088, 1920),
    "srad-8192": partial(despeckling, 8192, 8192),
    "near-srad-720": partial(despeckling, 720, 1280),
    "near-srad-odd": partial(despeckling, 1001, 1503),
    "near-srad-2160": partial(despeckling, 2160, 3840),
    "srad-roi-1080": partial(periodic, (1088, 1920), "roi", None),
    "srad-roi-1080-small": partial(periodic, (1088, 1920), "roi", 128),
    "srad-roi-8192": partial(periodic, (8192, 8192), "roi", None),
    "srad-roi-8192-small": partial(periodic, (8192, 8192), "roi", 128),
    "srad-volume-256": partial(periodic, (256, 256, 256), "fixed", None),
    "srad-volume-64": partial(periodic, (128, 64, 64), "fixed", None),
    "srad-roi-volume-256": partial(periodic, (256, 256, 256), "roi", None),
    "srad-roi-volume-256-small": partial(periodic, (256, 256, 256), "roi", 32),
    "srad-roi-volume-64": partial(periodic, (128, 64, 64), "roi", None),
}
