"""Small matrices, row by row, and covariances. Nothing here rounds, so it serves the integer and the float form."""

from ...core.language.functions import unrolled
from ...core.language.integers import CHANNELS, i32
from ...core.language.records import Array
from ...designer.wavelet.state import WEIGHT_BITS, Plan

Values = Array[i32]


def scale_index(index: i32) -> i32:
    """A band's place in the scales. In a full tree it is a constant, and so are they."""
    return index if len(Plan.scales) > 1 else 0


@unrolled
def trace(covariance: Values) -> i32:
    total = covariance[0]
    for a in range(1, CHANNELS):
        total += covariance[a]
    return total


@unrolled
def quietest_of(powers: Values) -> i32:
    least = powers[0]
    for i in range(1, CHANNELS):
        least = min(least, powers[i])
    return least


@unrolled
def loudest_of(powers: Values) -> i32:
    most = powers[0]
    for i in range(1, CHANNELS):
        most = max(most, powers[i])
    return most


@unrolled
def copy_matrix(to: Values, source: Values) -> None:
    for n in range(CHANNELS * CHANNELS):
        to[n] = source[n]


def set_identity(weights: Values) -> None:
    for n in range(CHANNELS * CHANNELS):
        weights[n] = 0 if n % (CHANNELS + 1) else 1 << WEIGHT_BITS


@unrolled
def product_form(left: Values, right: Values, factors: Values) -> None:
    """The factors, in Q28, that turn the entries of a covariance C into left' C right."""
    for entry in range(Plan.entries):
        a, b = Plan.pairs[entry].a, Plan.pairs[entry].b
        factors[entry] = left[a] * right[b] + (left[b] * right[a] if a != b else 0)


@unrolled
def cosine_q28(left: Values, right: Values) -> i32:
    total = left[0] * right[0]
    for a in range(1, CHANNELS):
        total += left[a] * right[a]
    return total


def collapsed(rows: Values) -> bool:
    """Whether two rows are within 2 degrees, as after identical inputs. Equation 1 would never part them again."""
    for i in range(1, CHANNELS):
        for j in range(i):
            if abs(cosine_q28(rows[i * CHANNELS :], rows[j * CHANNELS :])) > 2047 << 17:
                return True
    return False


def steady(varied: i32) -> bool:
    """The papers' rules always remove what looks like noise."""
    return Plan.joint and varied == 0
