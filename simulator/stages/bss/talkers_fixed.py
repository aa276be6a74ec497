"""Who is there, and whether that is speech."""

from ....core.language.integers import i32
from ....core.language.records import Array
from ....core.language.vocabulary import clamp, divide, local
from ....designer.stages.bss_constants import (
    LEAST_GATE_Q15,
    LEAST_PRESENCE_Q15,
    MAX_MODULATION_LOG2,
    MUSIC_LOG2,
    PRESENT_LOG2,
    SPEECH_LOG2,
)
from ....designer.stages.bss_state import UNITY
from ....designer.stages.bss_talkers import GROUPS, ROOT_BITS, Envelope, TalkerPlan
from ..kernels import log2_of
from .common_fixed import mul_q15, share_of


def follow_envelope(envelope: Envelope, levels: Array[i32]) -> None:
    changes = local(i32, GROUPS)
    total = common = spread = 0
    for g in range(TalkerPlan.groups + 1):
        envelope.levels[g] += mul_q15(levels[g] - envelope.levels[g], TalkerPlan.envelope_rate_q15)
        total += envelope.levels[g]
    for g in range(TalkerPlan.groups):
        level_log2 = log2_of(envelope.levels[g + 1] + (1 << ROOT_BITS))
        envelope.means_log2[g] += mul_q15(level_log2 - envelope.means_log2[g], TalkerPlan.syllable_rate_q15)
        changes[g] = level_log2 - envelope.means_log2[g]
        common += divide(changes[g], TalkerPlan.groups)
    for g in range(TalkerPlan.groups):
        spread += abs(changes[g] - common)
    distance = min(divide(spread, TalkerPlan.groups) + mul_q15(abs(common), TalkerPlan.common_q15), MAX_MODULATION_LOG2)
    envelope.quick_log2 += mul_q15(distance - envelope.quick_log2, TalkerPlan.quick_rate_q15)
    envelope.modulation_log2 += mul_q15(distance - envelope.modulation_log2, TalkerPlan.mean_rate_q15)
    envelope.lasting_log2 += mul_q15(distance - envelope.lasting_log2, TalkerPlan.second_rate_q15)
    envelope.total_log2 = log2_of(total + (1 << ROOT_BITS))
    envelope.peak_log2 = max(envelope.total_log2, envelope.peak_log2 - TalkerPlan.envelope_fall_log2)


def ramp(value: i32, low: i32, high: i32) -> i32:
    return share_of(clamp(value, low, high) - low, high - low)


def speech_gate_of(envelopes: Array[Envelope]) -> i32:
    """Music or noise from a new place must not displace a talker, so only speech counts in full."""
    modulation = max(envelopes[0].modulation_log2, envelopes[1].modulation_log2)
    return max(ramp(modulation, MUSIC_LOG2, SPEECH_LOG2), LEAST_GATE_Q15)


def present_modulation(envelopes: Array[Envelope]) -> i32:
    """What an output has now and has had for a while. One that only holds leakage does not count."""
    most = 0
    for i in range(2):
        own = envelopes[i]
        most = max(most, mul_q15(min(own.modulation_log2, own.quick_log2), own.presence))
    return most


def follow_presence(envelopes: Array[Envelope]) -> None:
    for i in range(2):
        there = envelopes[i].total_log2 - envelopes[1 - i].total_log2 > PRESENT_LOG2
        presence = envelopes[i].presence + (TalkerPlan.presence_rise_q15 if there else -TalkerPlan.presence_fall_q15)
        envelopes[i].presence = clamp(presence, LEAST_PRESENCE_Q15, UNITY)
