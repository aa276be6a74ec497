"""The constants of the canceller's rules.

A name that ends in LOG2 is a base-2 logarithm with 16 fraction bits. One that ends in SHIFT is a time constant of
2^SHIFT samples of a band, control updates or ticks.
"""

from ...core.language.vocabulary import OCTAVE
from .units import in_q

UNITY_STEP_Q8 = 256
MAX_STEP_Q8 = 16 * UNITY_STEP_Q8
TOTAL_SHIFT = 7

# The filter.
VARIANCE_SHIFT = 2
WHITE_Q4 = 16
"""The share of the reference's energy that is left in a band without whitening."""
COLOUR_PERIODS = 2
WHITENING_Q15 = in_q(0.69, 15)
"""Below 1, since a full predictor would mostly raise the empty guard band."""
WHITENED_Q4 = 11
"""What whitening takes off a tone's energy. It is understated, or a note's onset would overshoot."""
MIN_FRACTION_BITS = 18
MIN_SCALED_FRACTION_BITS = 20
"""The filter's sum must keep a fraction bit at any exponents of the subbands."""
FIRST_FRACTION_BITS = 22
"""Only large weights get fewer, and none with the paper's rule."""
MAX_FRACTION_BITS = 36
"""So weights reach 4096 at most, and have a range of 1/32 at least."""
ONSET_BITS = 6
"""With scaled subbands, a step must also fit a sample at an energy this far under the usual, as speech sets in."""
ROOM_BITS = 3
"""The weights' size is looked at once in 2^this control updates at least."""
MAX_REGULARISER_LOG2 = 26 * OCTAVE
MIN_REGULARISER_LOG2 = -3 * OCTAVE
UNPROVEN_REGULARISER_LOG2 = 3 * OCTAVE
"""The least until the weights have cancelled something, since a faint reference must not be expected to explain a
talker. These logarithms are of the regulariser in Q4."""
PROVEN_CREDIT = 128
TRUSTED_CREDIT, TRUSTED_TOLERANCE_BITS = 256, 3
"""The guard against bursts tolerates this much more of weights with that credit, while their path is still."""
ALLOWANCE_SHIFT = 8
TALKING_ALLOWANCE_SHIFT = 4
TALKING_DB_Q8, TALKING_BITS = 9 << 8, 3
"""With less reduction than this, a talker has been heard in the last second or so. The next word is then expected for
up to 3 s more: the credit over 2^BITS, since weights that are still new also remove little."""
ECHO_DB_Q8 = in_q(0.7, 8)
"""With less than this, as on a headset, the echo may be far under the expected one, and so may its unknown part."""

# The levels, from which the expected path gain follows.
LEVEL_SHIFT = 7
PEAK_SHIFT = 10
ABSENT_BITS = 10
"""A reference this far below its peak teaches nothing."""
GAIN_SPREAD_LOG2 = OCTAVE // 4
"""A band that only the talker fills must not expect much more gain than all bands together."""
MAX_GAIN_LOG2 = 13 * OCTAVE
UNPROVEN_GAIN_LOG2 = 9 * OCTAVE
FAINT_GAIN_LOG2 = 8 * OCTAVE
ROUNDING_LOG2 = -OCTAVE
"""Through a path with more gain than the first, the reference's own rounding is heard, and would pass for a change of
gain or path. Up to this power in a band it is ignored."""
GAIN_FALL_LOG2 = OCTAVE // 2
DISCOUNT_Q2 = 5
"""What unproven weights lose in confidence for each octave that the expected gain suddenly falls beyond that."""

# The confidence: the expected path gain over the expected misadjustment.
MIN_CONFIDENCE_LOG2 = 0
MAX_CONFIDENCE_LOG2 = 20 * OCTAVE
REDUNDANT_BITS = 5
"""An error this far below the expected one is less evidence the smaller it is. That does not hold while nobody talks:
the confidence must then keep up with the depth, or the first word would undo it."""
SURE_LOG2 = 13 * OCTAVE // 2
SURE_BREADTH_Q8, LOW_SURE_BREADTH_Q8, SURE_Q8 = 184, 320, 96
"""Past that confidence, what is left lies where the reference is weak. So evidence counts only by as much as the
breadth exceeds the first, or in a low band the second, but at least by the third. Broad noise counts fully, or each
word of a talker would spoil what the last pause has taught. Without an echo nothing is left, so all evidence counts
until the weights have cancelled something."""
LEARNT_LOG2 = 5 * OCTAVE
"""From which the weights show where the echo starts, and are worth keeping through a mute."""
OVERSURE_LOG2 = 5 * OCTAVE
UNREST_SHIFT = 4
"""While the lowest band does better than its checkpoint, there is still much to learn, as with every new note. Past
OVERSURE, the bands then forget that lead too, over 2^UNREST_SHIFT control updates."""
COHERENCE_BITS = 2
"""Each also forgets its own coherence, 2^this times."""
CHANCE_VOTE_LOG2 = OCTAVE
CHANCE_COHERENCE_Q16 = in_q(0.03, 16)
"""This much of either is not counted, since weights that take large steps also predict a talker a little."""
DEEP_BITS = 9
ALONE_DB_Q8, DONE_DB_Q8 = 18 << 8, 40 << 8
"""A round whose error is that far under the microphone is a talker's pause, and forgets no lead. But with a reduction
between these, nobody talks and the error is still to be learnt."""
WHITE_BREADTH, WHITENED_BREADTH = 1.66, 2.8
FIRST_BREADTH_Q8 = 512
TONAL_Q8, BROAD_Q8 = 44, 310
"""The breadth of a reference is what a one-tap predictor leaves of it: 0 for a tone, and WHITE_BREADTH for white noise.
Evidence counts by as much as that exceeds the first, up to the second. A whitened band counts as broader."""
BREADTH_ROUNDS = 16
"""From one measure to the next."""
BREADTH_SHIFT = 1
CORRELATION_SHIFT = 3
CHANGE_BITS = 6
"""The confidence falls by at most 2^this times the coherence past its limit, which chance now and then just reaches."""
WANDER_SHIFT = 4
WANDER_BITS = 5
MAX_WANDER_LOG2 = 4 * OCTAVE
"""A passing coherence, as when a lost reference returns, says less than a lasting one: the margin is
2^WANDER_BITS times the slow mean, up to this."""
RECOVERY_LOG2 = 4 * OCTAVE
"""A fall of the confidence that the telemetry counts."""

# The taper of the step along the tail. What is unknown of a new or moving path lies mostly in its early taps.
TAPER_LOG2 = 9 * OCTAVE
TAPER_SHIFT = 17
"""Below that confidence, the taper grows by one bit for every two octaves."""
TAPER_REDUCTION = 112
"""The reduction counts as confidence too, at 2.3 dB an octave, since tones keep the confidence low on a still path."""
TAPER_MARGIN_LOG2 = OCTAVE // 4

# The gain between the estimate and the echo.
GAIN_TOLERANCE_BITS = 2
"""A gain that is off by less than 2^-this is left to the weights."""
UNKNOWN_LOG2, UNKNOWN_BITS = 3 * OCTAVE, 2
"""What a band has not learnt is no change of gain. It has no more say than if its error were this far over the expected
misadjustment, or else over its recent one: tones keep the confidence low however well they are cancelled."""
EARLY_LOG2 = 3 * OCTAVE
"""With this much less heard than expected, a sound has just set in and its echo has yet to arrive. The recent error
says nothing of that."""
SURPRISE_Q8 = 16
SETTLED_Q8 = 16
UNITY_Q8 = 2
"""For each band: the significance of a change of gain, of a gain that is not 0, and of one that is not 1."""
SHOCK_Q8 = 112
"""The significance that starts a hold. A moving or compressing device passes SURPRISE all the time, and each hold stops
its tracking. The lower limit is for weights that have hardly cancelled and are too large, as on a headset."""
GAIN_SHIFT = 3
SETTLED_ROUNDS = 2
MIN_GAIN_Q12 = in_q(1 / 32, 12)
"""Less is a mute, which the weights wait out."""
MIN_SHRINK_Q12 = in_q(1 / 8, 12)
LOUD = 4
"""Times the sum of the bands' levels over 32, which makes 16 times the usual power."""
QUIET_BITS = 4
PATIENCE_ROUNDS = 24
"""A hold in which the error is never 2^QUIET_BITS below the estimate ends after these as a change of path, or after
half of them if some of the echo is still there."""
CREDIT = 16
"""For each round in which 3 dB is cancelled."""
LEARNT_CREDIT = 512
"""Weights with less are still being learnt: they take any gain at once, and start over after a move of the delay."""
MAX_CREDIT = 1024
"""A much quieter new path can look like a mute, so none is waited out for longer."""
SHRUNK_Q4 = 12
GROWN_Q4 = 52
"""The octaves of confidence for each that the weights shrank at the end of a hold, and against each that they grew."""
MAX_RELEASED_LOG2 = 9 * OCTAVE
CHANGED_CONFIDENCE_LOG2 = 7 * OCTAVE // 8

# The checkpoints of the low bands.
VOTE_SHIFT = 4
MAX_VOTE_LOG2 = 5 * OCTAVE // 2
ROLL_BACK_LOG2 = -2 * OCTAVE // 5
DISSENT_LOG2 = OCTAVE
OVERRULE_LOG2 = 3 * OCTAVE // 2
"""Weights that do better than the checkpoint by DISSENT may have learnt hum. They replace it only once they are this
much more confident."""
CHECKPOINT_UPDATES = 96
MAX_CHECKPOINT_AGE = 768
CHECKPOINT_FADE_LOG2 = 100

# With `align`.
EMPTY_BITS = 4
"""A tap this far under the largest holds no echo."""
DEEP_DB_Q8 = 20 << 8
"""With this much reduction or confidence, the path is known."""
MIN_VOTERS = 3
LATELY_ROUNDS = 16
MATCH_ROUNDS = 192
"""For which a lost path is kept and compared."""
ALIKE_Q16 = in_q(0.6, 16)

# The paper's rule.
DEAD_BITS = 8
"""A microphone this far below its level, and far below the estimate, is dead."""
LEAD_SHIFT = 3
