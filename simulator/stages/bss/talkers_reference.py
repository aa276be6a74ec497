"""Who is there, and whether that is speech, in float."""

from typing import Any

from ....core.language.integers import i32
from ....core.language.vocabulary import local
from ....designer.stages.bss_constants import (
    LEAST_GATE_Q15,
    LEAST_PRESENCE_Q15,
    MAX_MODULATION_LOG2,
    MUSIC_LOG2,
    PRESENT_LOG2,
    SPEECH_LOG2,
)
from ....designer.stages.bss_state import UNITY
from ....designer.stages.bss_talkers import GROUPS, ROOT_BITS, TalkerPlan
from ..floats import log2_of
from .common_reference import share_of, toward


def follow_envelope(envelope: Any, levels: Any) -> None:
    changes: Any = local(i32, GROUPS)
    total = common = spread = 0.0
    for g in range(TalkerPlan.groups + 1):
        envelope.levels[g] = toward(envelope.levels[g], levels[g], TalkerPlan.envelope_rate_q15)
        total += envelope.levels[g]
    for g in range(TalkerPlan.groups):
        level_log2 = log2_of(envelope.levels[g + 1] + (1 << ROOT_BITS))
        envelope.means_log2[g] = toward(envelope.means_log2[g], level_log2, TalkerPlan.syllable_rate_q15)
        changes[g] = level_log2 - envelope.means_log2[g]
        common += changes[g] / TalkerPlan.groups
    for g in range(TalkerPlan.groups):
        spread += abs(changes[g] - common)
    distance = min(spread / TalkerPlan.groups + abs(common) * TalkerPlan.common_q15 / UNITY, MAX_MODULATION_LOG2)
    envelope.quick_log2 = toward(envelope.quick_log2, distance, TalkerPlan.quick_rate_q15)
    envelope.modulation_log2 = toward(envelope.modulation_log2, distance, TalkerPlan.mean_rate_q15)
    envelope.lasting_log2 = toward(envelope.lasting_log2, distance, TalkerPlan.second_rate_q15)
    envelope.total_log2 = log2_of(total + (1 << ROOT_BITS))
    envelope.peak_log2 = max(envelope.total_log2, envelope.peak_log2 - TalkerPlan.envelope_fall_log2)


def ramp(value: float, low: float, high: float) -> float:
    return share_of(min(max(value, low), high) - low, high - low)


def speech_gate_of(envelopes: Any) -> float:
    modulation = max(envelopes[0].modulation_log2, envelopes[1].modulation_log2)
    return max(ramp(modulation, MUSIC_LOG2, SPEECH_LOG2), LEAST_GATE_Q15)


def present_modulation(envelopes: Any) -> float:
    most = 0.0
    for i in range(2):
        own = envelopes[i]
        most = max(most, min(own.modulation_log2, own.quick_log2) * own.presence / UNITY)
    return most


def follow_presence(envelopes: Any) -> None:
    for i in range(2):
        there = envelopes[i].total_log2 - envelopes[1 - i].total_log2 > PRESENT_LOG2
        presence = envelopes[i].presence + (TalkerPlan.presence_rise_q15 if there else -TalkerPlan.presence_fall_q15)
        envelopes[i].presence = min(max(presence, LEAST_PRESENCE_Q15), UNITY)
