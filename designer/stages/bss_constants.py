"""The separator's constants that depend on no design."""

from .units import in_log2, in_q


def _amplitude_log2(db: float) -> int:
    return in_log2(10 ** (db / 20))


INTERFERENCE = 6
"""How much more the other source's leakage costs than distortion of the output's own."""
KEPT_LOG2 = in_log2(0.45)
"""Of the microphones' energy. The outputs of a perfect separator would have half."""
FLOOR_SHIFT = 13
"""Of a bin's power, added to both covariances. It outweighs their rounding, which could make them indefinite."""
TONE_FLOOR_SHIFT = 11
"""The floor of a bin that stands out of its band. A lone tone, such as a bass note, leaves both covariances with one
direction, and under the lower floor their rounding would decide whose it is."""
TONE_SHIFT = 2
"""A bin stands out by what it has over a quarter of the band's mean power, which the damping keeps most bins under."""
REBALANCING_FLOOR = 8
"""Added to one microphone's mantissas when the other's are quartered: the floor then falls, and their errors stay."""
LOADING_SHIFT = 13
"""Of a bin's power, taken as noise of each microphone. It limits the filters' gain where the two hear nearly alike."""
PROXIMITY_LOG2 = in_log2(0.015)
"""How strongly a step of the solver holds to the last one, against a band's mean power."""
PRIOR_Q15 = in_q(0.1, 15)
"""The prior's weight in the first frame. With less, faint noise could decide where the learning ends up."""
PRIOR_LEVEL_Q15 = in_q(0.55, 15)
"""And how much louder it takes a source to be at its own microphone."""

SHARPNESS_Q8 = in_q(0.6, 8)
"""A frame's weight for a source is this power of that source's odds in it."""
CONTRAST_FLOOR_Q15 = in_q(0.02, 15)
CENTRING_Q15 = in_q(0.5, 15)
CONTRAST_RETENTION_Q15 = in_q(0.96, 15)
EMPHASIS_Q8 = in_q(-0.35, 8)
"""A band's activity is its amplitude times this power of its usual energy. At -0.5 all bands would have equal say."""
LEVEL_FRAMES = 48
LEVELLING_Q8 = in_q(0.7, 8)
"""A frame is divided by this power of its energy over the usual. At 1 all frames would count alike."""
MAX_DAMPING = 2
"""The most octaves by which a bin's weight falls where it is loud."""

APART_Q15, CLOSE_Q15 = in_q(0.5, 15), in_q(0.64, 15)
"""The real part of the leading bands' mean bearing, where the microphones are far apart and where they are close."""
AHEAD_Q15, ASIDE_Q15 = in_q(0.12, 15), in_q(0.275, 15)
"""And its imaginary part, where the sources are around the broadside and where they are on one side."""
FIRST_LEAN_Q15 = in_q(0.6, 15)
"""The most that a frame's phase adds to its contrast, in a leading band whose sources are new."""
GUIDED_LEAN_Q15 = in_q(0.8, 15)
"""And that its likeness to the bands below does in a higher one, once they are known."""
FAINT_GUIDE_Q11 = in_q(0.1, 11)
"""Bearings that differ by less than this say little."""

MAX_MODULATION_LOG2 = _amplitude_log2(7)
MUSIC_LOG2 = _amplitude_log2(2)
"""The modulation that music seldom passes. Steady noise has under 1 dB, and a talker about 4."""
SPEECH_LOG2 = _amplitude_log2(2.8)
LIKELY_SPEECH_LOG2 = _amplitude_log2(2.55)
SURELY_SPEECH_LOG2 = _amplitude_log2(3.05)
LEAST_GATE_Q15 = in_q(1 / 64, 15)
COHERENCE_RATE_Q15 = in_q(0.35, 15)
"""For each hop."""
FAINT_Q15 = in_q(0.17, 15)
"""A hop of this share of a band's usual amplitude counts half for its coherence."""
USUAL_COHERENCE_Q15 = in_q(0.002, 15)
"""Outputs that are well separated stay below this."""
NEW_COHERENCE_Q15 = in_q(0.04, 15)
"""This much more is usual while the sources are new."""
LONE_COHERENCE_Q15 = in_q(0.035, 15)
"""And this much while one of them sounds alone."""
MOVED_COHERENCE_Q15 = in_q(0.012, 15)
"""This much above the usual is full evidence of a move."""
UNHEARD_Q15 = in_q(0.225, 15)
"""A source with less than this share of the two counts may not have been heard yet."""
PRESENT_LOG2 = in_log2(0.6)
"""An output's source is there if it has this much of the other output's amplitude."""
PREVAILING_LOG2 = in_log2(1.5)
LEAST_PRESENCE_Q15 = in_q(0.01, 15)
OFTEN_Q15 = in_q(0.1, 15)
"""Both sources are sounding if each prevails for this share of the time."""
DISAGREEMENT_Q15 = in_q(0.3, 15)
"""The outputs change places when the bearings' difference times the remembered one is below minus this much of both
their squares. So the two must be about as large, and what a lone talker left in the memory is too small."""
IMBALANCE_LOG2 = in_log2(10 ** (4 / 10))
"""Of the microphones' energies. Past it, the source at the quieter one would seem to be absent."""
PAUSE_SHIFT = 7
"""This many octaves below the usual energy is a pause."""
BURST_SHIFT = 4
"""And this many above it a burst, which may well have clipped."""

LEAKAGE_LOG2 = in_log2(0.125)
"""The share of the other output's peak that is taken to be left in an output."""
LEAKED_LOG2 = _amplitude_log2(9)
"""Speech this far below the other output's is that output's leakage."""
