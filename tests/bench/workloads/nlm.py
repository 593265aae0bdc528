"""Non-local means of a 1080p frame, with the default window of 15 x 15."""

from functools import partial
from typing import Any

import numpy as np

from bench.case import Case, Peer, Setup
from reference import nlm
from support.launching import relative_error

Q0, RADIUS = 0.25, 7
LEVEL = nlm.LEVEL_OF_Q0 * Q0**2
SIDE, RIM = 2 * RADIUS + 1, nlm.PATCH - 1
CHECKED = 64  # the side of a corner
REACH = CHECKED + nlm.NODE_SPACING + RADIUS + nlm.PATCH


def smooth(padded: Any) -> Any:
    """The weighted sums of the guide, of an image with a border of one zero."""
    rows = padded[:-2] + 4 * padded[1:-1] + padded[2:]
    return rows[:, :-2] + 4 * rows[:, 1:-1] + rows[:, 2:]


def constants(image: np.ndarray) -> list[np.ndarray]:
    """What a peer need not work out for each frame: the guide's weights, and the tents."""
    parts = [smooth(np.pad(np.ones(image.shape), 1)), *map(nlm.tents, image.shape)]
    return [part.astype(np.float32) for part in parts]


def balance(image: Any, result: Any, down: Any, across: Any) -> Any:
    shortfalls = (down @ (image - result) @ across.T) / (down @ result @ across.T)
    return result + result * (down.T @ shortfalls @ across)


def jax_peer(image: np.ndarray) -> Peer:
    """A row of the window's offsets at a time, which XLA is free to fuse."""
    import jax
    import jax.numpy as jnp

    height, width = image.shape

    @jax.jit
    def despeckle(values: Any, scale: Any, down: Any, across: Any) -> Any:
        guide = jnp.pad(
            jnp.log(smooth(jnp.pad(values, 1)) / scale), RIM // 2, constant_values=np.nan
        )
        guides, others = (jnp.pad(part, RADIUS, constant_values=np.nan) for part in (guide, values))

        def add_row(dy: Any, sums: tuple[Any, Any]) -> tuple[Any, Any]:
            total, weights = sums
            guide_rows = jax.lax.dynamic_slice_in_dim(guides, dy, height + RIM)
            other_rows = jax.lax.dynamic_slice_in_dim(others, dy, height)
            for dx in range(SIDE):
                squares = (guide - guide_rows[:, dx : dx + width + RIM]) ** 2
                squares = jnp.where(jnp.isnan(squares), LEVEL, squares)
                columns: Any = sum(squares[i : i + height] for i in range(nlm.PATCH))
                distance = sum(columns[:, i : i + width] for i in range(nlm.PATCH))
                other = other_rows[:, dx : dx + width]
                weight = jnp.exp(jnp.minimum(2 - distance / (nlm.PATCH**2 * LEVEL), 0))
                total += jnp.where(jnp.isnan(other), 0, weight * other)
                weights += jnp.where(jnp.isnan(other), 0, weight)
            return total, weights

        total, weights = jax.lax.fori_loop(0, SIDE, add_row, (jnp.zeros_like(values),) * 2)
        return balance(values, total / weights, down, across)

    arguments = [jax.device_put(part) for part in (image, *constants(image))]
    return Peer(lambda: despeckle(*arguments), jax.block_until_ready, np.asarray)


def symmetric_jax_peer(image: np.ndarray, staged: bool) -> Peer:
    """Each weight serves both samples of its pair, so only half of the window is compared.

    If `staged`, the sums of the patches' columns are stored, and not worked out again.
    """
    import jax
    import jax.numpy as jnp

    height, width = image.shape
    keep = jax.lax.optimization_barrier

    def rows(padded: Any, first: Any, count: int) -> Any:
        return jax.lax.dynamic_slice_in_dim(padded, first, count)

    @jax.jit
    def despeckle(values: Any, scale: Any, down: Any, across: Any) -> Any:
        guide = jnp.pad(
            jnp.log(smooth(jnp.pad(values, 1)) / scale), RIM // 2, constant_values=np.nan
        )
        guides, others = (jnp.pad(part, RADIUS, constant_values=np.nan) for part in (guide, values))
        guide, guides, others = keep((guide, guides, others))

        def add_row(dy: Any, sums: tuple[Any, Any], first: int = 0) -> tuple[Any, Any]:
            total, weights = sums
            guide_rows = rows(guides, RADIUS + dy, height + RIM)
            below, above = rows(others, RADIUS + dy, height), rows(others, RADIUS - dy, height)
            offsets, planes = range(first, SIDE), []
            columns: list[Any] = []
            for dx in offsets:
                squares = (guide - guide_rows[:, dx : dx + width + RIM]) ** 2
                squares = jnp.where(jnp.isnan(squares), LEVEL, squares)
                columns.append(sum(squares[i : i + height] for i in range(nlm.PATCH)))
            for column in keep(columns) if staged else columns:
                distance = sum(column[:, i : i + width] for i in range(nlm.PATCH))
                planes.append(jnp.exp(jnp.minimum(2 - distance / (nlm.PATCH**2 * LEVEL), 0)))
            for dx, plane in zip(offsets, keep(planes), strict=True):
                back = slice(SIDE - 1 - dx, SIDE - 1 - dx + width)
                mirrored = rows(jnp.pad(plane, RADIUS), RADIUS - dy, height)[:, back]
                for weight, other in (plane, below[:, dx : dx + width]), (mirrored, above[:, back]):
                    total += jnp.where(jnp.isnan(other), 0, weight * other)
                    weights += jnp.where(jnp.isnan(other), 0, weight)
            return total, weights

        own_row = add_row(0, (values, jnp.ones_like(values)), RADIUS + 1)
        total, weights = jax.lax.fori_loop(1, RADIUS + 1, add_row, own_row)
        return balance(values, total / weights, down, across)

    arguments = [jax.device_put(part) for part in (image, *constants(image))]
    return Peer(lambda: despeckle(*arguments), jax.block_until_ready, np.asarray)


def pytorch_peer(image: np.ndarray) -> Peer:
    """A row of the window's offsets at a time, as one batch."""
    import torch
    from torch.nn.functional import avg_pool2d, pad

    height, width = image.shape
    values, scale, down, across = (torch.from_numpy(x).cuda() for x in (image, *constants(image)))
    present = pad(torch.ones_like(values), [RADIUS] * 4)

    def row_of(padded: Any, dy: int, rim: int) -> Any:
        return padded[dy : dy + height + rim].unfold(1, width + rim, 1).transpose(0, 1)

    def run() -> object:
        guide = pad((smooth(pad(values, [1] * 4)) / scale).log(), [RIM // 2] * 4, value=np.nan)
        guides, others = pad(guide, [RADIUS] * 4, value=np.nan), pad(values, [RADIUS] * 4)
        total, weights = torch.zeros_like(values), torch.zeros_like(values)
        for dy in range(SIDE):
            squares = (guide - row_of(guides, dy, RIM)).square_().nan_to_num_(LEVEL)
            weight = torch.rsub(avg_pool2d(squares, nlm.PATCH, 1), 2, alpha=1 / LEVEL)
            weight.clamp_(max=0).exp_()
            total += (weight * row_of(others, dy, 0)).sum(0)
            weights += weight.mul_(row_of(present, dy, 0)).sum(0)
        return balance(values, total / weights, down, across)

    return Peer(run, lambda _: torch.cuda.synchronize(), lambda result: result.cpu().numpy())


def scene(setup: Setup) -> np.ndarray:
    """Squares of two reflectivities, under four-look speckle in amplitude."""
    height, width = (120, 160) if setup.small else (1080, 1920)
    squares = 1 + np.add.outer(np.arange(height) // 50, np.arange(width) // 50) % 2
    return squares * np.sqrt(setup.random.gamma(4, 1 / 4, squares.shape))


def floats(setup: Setup) -> Case:
    image = scene(setup).astype(np.float32)
    truth = nlm.filter_array(image[:REACH, :REACH].astype(np.float64), LEVEL)[:CHECKED, :CHECKED]
    return Case(
        line=f"cudasrad method=nlm q0-mode=fixed q0={Q0}",
        data=image,
        axes="y:x",
        error=lambda result: relative_error(result[:CHECKED, :CHECKED], truth),
        limit=5e-5,
        peers={
            "JAX": partial(jax_peer, image),
            "JAX symmetric": partial(symmetric_jax_peer, image, False),
            "JAX staged": partial(symmetric_jax_peer, image, True),
            "PyTorch": partial(pytorch_peer, image),
        },
    )


def video(setup: Setup) -> Case:
    """With the estimate. The error is the largest, in grey levels, in the last corner."""
    luma = np.rint(110 + 50 * np.log(scene(setup))).clip(17, 255).astype(np.uint8)
    height, width = luma.shape
    frame = np.vstack([luma, np.full((height // 2, width), 128, np.uint8)])
    level = nlm.level_of(np.exp(luma / 255), video=True)
    truth = nlm.filter_video(luma[-REACH:, -REACH:], level)[-CHECKED:, -CHECKED:]

    def error(result: np.ndarray) -> float:
        return float(abs(result.reshape(frame.shape)[:height][-CHECKED:, -CHECKED:] - truth).max())

    caps = f"video/x-raw(memory:CUDALinear),format=NV12,width={width},height={height}"
    return Case("cudasrad method=nlm", frame, axes="", video=caps, error=error, limit=0.52)


WORKLOADS = {"nlm-1080": floats, "nlm-nv12": video}
