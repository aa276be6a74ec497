"""Random valid banks, for property tests."""

import numpy as np
import pytest


def random_bank(rng):
    """The top-level keys and the [bank] table of a spec, with every kind of edge and length."""
    rate = int(rng.choice([8000, 11025, 16000, 22050, 44100, 48000]))
    bands = int(rng.choice([2, 3, 5, 8, 13, 32]))
    bank = {"attenuation_db": float(rng.choice([25, 40, 55]))}
    if (kind := rng.choice(["bark", "uniform", "edges"])) == "edges":
        steps = np.cumsum(rng.uniform(1, 4, bands))
        bank["edges_hz"] = [0, *(steps[:-1] / steps[-1] * rate / 2).tolist(), rate / 2]
    else:
        bank |= {"scale": str(kind), "bands": bands}
    taps = int(rng.integers(20, 40) if rng.random() < 0.3 else rng.integers(40, 300))
    shorter = np.sort(rng.integers(0, (taps - 20) // 6 + 1, bands))
    bank["taps"] = (taps - 2 * shorter).tolist() if rng.random() < 0.4 else taps
    return {"sample_rate": rate, "bank": bank}


def random_precision(rng):
    precision = {"profile": "high" if rng.random() < 0.25 else "standard", "headroom_bits": int(rng.integers(0, 4))}
    for key, widths in (("tap_bits", (6, 16)), ("subband_bits", (8, 16)), ("weight_bits", (20, 32))):
        if rng.random() < 0.25:
            precision[key] = int(rng.integers(*widths))
    return precision


def random_chunks(rng):
    return [int(size) for size in rng.choice([0, 1, 2, 7, 16, 128, 160, *rng.integers(1, 500, 6)], 20)] + [129]


def random_fft_bank(rng):
    """The same for the FFT: every size, with and without split bands, from the shortest latency to a long one."""
    rate, size = int(rng.choice([8000, 16000, 44100])), int(rng.choice([4, 8, 16, 32, 64]))
    bank = {"structure": "fft", "scale": "bark", "bands": size + int(rng.choice([0, 1, 5]))}
    bank |= {"max_band_hz": rate / 2 / size, "max_latency_ms": 4 + 1000 * size * float(rng.uniform(5, 14)) / rate}
    return {"sample_rate": rate, "bank": bank | {"attenuation_db": float(rng.choice([25, 40, 55]))}}


def seeds(quick, every):
    """The first few for `make test`, and the rest as slow."""
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, every))]
