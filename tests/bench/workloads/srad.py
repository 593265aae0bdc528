"""Despeckling a float image with a fixed q0. Times are per iteration."""

from functools import partial

import numpy as np

from bench.case import Case, Peer, Setup
from reference import srad
from support.launching import relative_error

ITERATIONS, Q0, LAMBDA = 20, 0.25, 0.8
WINDOW = 128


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


WORKLOADS = {
    "srad-1080": partial(despeckling, 1088, 1920),
    "srad-8192": partial(despeckling, 8192, 8192),
}
