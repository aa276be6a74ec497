"""Two linear cancellers into a linear `bss`, each with a bank of its own. It uses only what every version has, so that
the separation benchmark can run it on an earlier one.

python benchmarks/bss_cascade.py IN.npy OUT.npy
"""

import sys
from typing import Any

import numpy as np

from barkforge.api import load, open_engine
from barkforge.core.engine import Array


def _run(spec: dict[str, Any], samples: Array) -> Array:
    design = load(spec)
    return open_engine(design, "c").process(np.pad(samples, ((0, design.latency), (0, 0))))[design.latency :]


def cascade(samples: Array) -> Array:
    """Takes [frames, the two microphones and the playback]."""
    cancelled = [_run({"preset": "anc", "anc": {"tail_ms": 128}}, samples[:, [own, 2]]) for own in range(2)]
    return _run({"preset": "bss", "bss": {"suppress_db": 0}}, np.hstack(cancelled))


if __name__ == "__main__":
    np.save(sys.argv[2], [cascade(scene) for scene in np.load(sys.argv[1])])
