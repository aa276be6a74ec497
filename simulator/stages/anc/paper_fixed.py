"""The paper's rule: equation 15."""

from ....core.language.integers import BANDS, FINE_BITS, Complex, Pair, i32, i64
from ....core.language.vocabulary import OCTAVE, power, round_shift, unlikely
from ....designer.stages import anc_constants as c
from ....designer.stages.anc_state import Filter, Plan, State
from ..kernels import exp2_of, log2_of
from .control_fixed import follow_levels, reference_present
from .filter_fixed import within_half
from .weights_fixed import make_room


def usual_energy(band: Filter) -> i64:
    return max(band.energy, band.reference_peak >> c.LEVEL_SHIFT)


def sign_step(band: Filter, error: Pair) -> Complex:
    """The error's sign, over the reference's RMS. With this rule the regulariser is a logarithm."""
    if unlikely(band.regulariser == 0):
        return Complex(0, 0)
    re, im = within_half(error.re), within_half(error.im)
    root_log2 = (log2_of(power(re, im) + 1) + log2_of(usual_energy(band)) + band.regulariser) >> 1
    gain = exp2_of((band.fraction_bits + FINE_BITS + 16) * OCTAVE - root_log2)
    return Complex(within_half(round_shift(i64(re) * gain, 16)), within_half(round_shift(i64(im) * gain, 16)))


def harms_lately(state: State, channel: i32, k: i32) -> bool:
    band = state.filters[channel * BANDS + k]
    return band.error_sum > 2 * band.primary_sum + state.leads[channel * BANDS + k]


def paper_update(state: State, channel: i32, k: i32, learning: bool, step_log2: i32) -> None:
    band, plan = state.filters[channel * BANDS + k], Plan.plans[k]
    estimate_sum = max(band.primary_sum + band.error_sum - 2 * band.cross_sum_re, 0)
    if not learning:
        band.regulariser = 0
    elif band.primary_sum <= min(estimate_sum >> 4, band.primary_level >> (c.LEVEL_SHIFT + c.DEAD_BITS)):
        # A dead microphone. The level still falls, in case the path has really gone.
        band.regulariser = 0
        band.primary_level -= band.primary_level >> (c.LEVEL_SHIFT + 2)
    else:
        if reference_present(band):
            follow_levels(state.rounds[channel], band)
        weights = state.weights[channel * Plan.weight_count + plan.weight_start :]
        wanted_log2 = max(plan.taps_log2 - 2 * step_log2 + 2 * OCTAVE, 3 * OCTAVE)
        band.regulariser = (
            make_room(state.rounds[channel], band, plan, weights, wanted_log2, log2_of(usual_energy(band))) - 2 * OCTAVE
        )
    lead = state.leads[channel * BANDS + k] + 2 * band.primary_sum - band.error_sum
    state.leads[channel * BANDS + k] = lead - (lead >> c.LEAD_SHIFT)
