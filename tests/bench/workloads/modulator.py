"""Full-HD colour fields to 8-bit frames in host memory. The error is the RMS, in levels."""

from functools import partial

import numpy as np

from bench.case import Case, Setup
from reference import modulator


def encoding(method: str, setup: Setup) -> Case:
    height, width = (54, 96) if setup.small else (1080, 1920)
    field = setup.noise((3, height, width // 3 if method == "burckhardt" else width))
    bandwidth = 0.25 if method == "double-phase" else 1.0

    def error(frame: np.ndarray) -> float:
        filtered = modulator.low_pass(field, bandwidth, method == "single-sideband")
        wanted = modulator.drives(filtered, method)
        errors = modulator.level_errors(modulator.channels(frame, height), wanted, method)
        return float(np.sqrt(np.mean(errors**2)))

    # Rounding alone gives 1 / sqrt (12) = 0.289.
    return Case(f"cudaslmencode method={method}", field, "color:y:x", error, limit=0.3)


WORKLOADS = {
    f"slm-{method}": partial(encoding, method)
    for method in ("phase", "double-phase", "amplitude", "single-sideband", "burckhardt")
}
