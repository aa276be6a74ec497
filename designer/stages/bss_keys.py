"""The `[bss]` table of a spec, which both of the separator's structures share."""

import math
from typing import Literal

from pydantic import Field

from ..spec.common import Section

Score = Literal["sign", "linear"]

_HIGHPASS_HZ = 10


class Keys(Section):
    """Separation of two sources."""

    rule: Literal["wiener", "weighted", "paper"] = Field(
        "wiener", description='"paper" is equation 13; "weighted" is "wiener" that also restores weights of 0.1.0'
    )
    scores: list[Score] = Field(
        ["sign", "sign"],
        min_length=2,
        max_length=2,
        description='of each output, for rule = "paper": "sign" for speech, "linear" for Gaussian-like sources',
    )
    tail_ms: float = Field(128, ge=1, le=1000, description="the span of the filters in the lowest bands, 1 to 1000")
    tail_slope: float = Field(
        0.8, ge=0, le=2, description="above those the span falls with this power of frequency; 0 keeps it"
    )
    lookahead_ms: float | None = Field(
        None,
        ge=0,
        le=250,
        description='for rule = "wiener": its part of bank.max_latency_ms; by default what is past 16 ms',
    )
    lag_zero: bool = Field(
        True, description='a cross tap at lag 0, which close microphones need; "wiener" has it anyway'
    )
    step: float = Field(1, ge=1 / 16, le=16, description="more follows movement sooner, less separates more deeply")
    suppress_db: float = Field(
        6, ge=0, le=24, description="the most that a band is turned down under the other source; 0 keeps it linear"
    )


def highpass_shift(rate: int) -> int:
    """DC is the same at both microphones and stronger than any talker, so the lowest band would learn nothing else."""
    return round(math.log2(rate / (2 * math.pi * _HIGHPASS_HZ)))
