"""Despeckling a 1080p video frame with the defaults: conversion, estimate and 20 iterations."""

from functools import partial

import numpy as np

from bench.case import Case, Setup
from reference import srad

WINDOW, HALO = 64, 20 * srad.REACH_FORWARD


def despeckling(format_name: str, memory: str, setup: Setup, surround: bool = False) -> Case:
    """The error is the largest, in grey levels, in the first and the last corner."""
    height, width = (120, 160) if setup.small else (1080, 1920)
    tissue = 110 + 60 * (np.add.outer(np.arange(height) // 50, np.arange(width) // 50) % 2)
    speckle = 12 * np.log(setup.random.rayleigh(size=tissue.shape))
    luma = np.clip(tissue + speckle, 0, 255).astype(np.uint8)
    if surround and not setup.small:  # As much black as lies around a sector, clear of the corners.
        luma[:, width // 4 : -width // 4] = 0
    if format_name == "NV12":
        frame = np.vstack([luma, setup.random.integers(0, 256, (height // 2, width), np.uint8)])
    else:
        frame = np.repeat(luma, 4, axis=1)

    level = srad.video_level(luma)
    reach = WINDOW + HALO
    first = srad.filter_video(luma[:reach, :reach], level)[:WINDOW, :WINDOW]
    last = srad.filter_video(luma[-reach:, -reach:], level)[-WINDOW:, -WINDOW:]

    def error(result: np.ndarray) -> float:
        rows = result.reshape(frame.shape)
        if not np.array_equal(rows[height:], frame[height:]):
            return np.inf
        grey = rows[:height, :: frame.shape[1] // width]
        misses = [grey[:WINDOW, :WINDOW] - first, grey[-WINDOW:, -WINDOW:] - last]
        return float(np.abs(misses).max())

    caps = f"video/x-raw(memory:{memory}),format={format_name},width={width},height={height}"
    return Case(line="cudasrad", data=frame, axes="", video=caps, error=error, limit=0.52)


WORKLOADS = {
    "srad-nv12": partial(despeckling, "NV12", "CUDALinear"),
    "srad-nv12-cudamemory": partial(despeckling, "NV12", "CUDAMemory"),
    "near-srad-nv12-black": partial(despeckling, "NV12", "CUDALinear", surround=True),
    "srad-bgrx": partial(despeckling, "BGRx", "CUDALinear"),
}
