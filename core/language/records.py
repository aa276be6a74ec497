"""Records: a stage's state, its ports and its constants, each declared once."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Annotated, Any, Generic, Self, TypeVar, get_args, get_origin, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, model_validator

from ..cache import remembered
from .integers import (
    BANDS,
    BOOL,
    COMPLEX_TYPES,
    I32,
    MAX_SUBBAND_SAMPLES,
    U16,
    Complex,
    Sample,
    Setting,
    Size,
    Width,
    u16,
    u32,
)

T = TypeVar("T")
MAX_ELEMENTS = 1 << 20
Sizes = SimpleNamespace
"""A design's constants by name: the stage's Plan, and the settings such as `BANDS`."""
Length = int | Callable[[Any], int | Sequence[int]]


class Array(Generic[T]):
    """In a record, an array of fixed size. As a parameter, a view of one from some element on: a pointer in C."""

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> "Array[T]": ...
    def __getitem__(self, index: int | slice) -> "T | Array[T]":
        raise NotImplementedError

    def __setitem__(self, index: int, value: T) -> None:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError


@dataclass(frozen=True)
class Member:
    """What a record says of a member besides its type. Callables get the design's `Sizes`."""

    shape: tuple[Length, ...] = ()
    bound: tuple[int, int] | Callable[[Any], tuple[int, int]] | None = None
    """The least and greatest value. The checked simulator holds every store to it, and `restore` every value."""
    fraction_bits: int | None = None
    """If left out, a name's ending such as `_q15` gives it."""
    saved: bool = False
    volatile: bool = False
    """A control may set it while `process` runs."""
    whole: bool = False
    """An integer in the float form too, as an index must be."""
    period: Callable[[Any], Sequence[int]] | None = None
    """It counts each band's samples up to a slow job. `profile` tries every phase."""
    simulator_only: bool = False


def member(**facts: Any) -> Any:
    """Declares the facts of `Member` for a scalar."""
    return Member(**facts)


def array(*shape: Length, **facts: Any) -> Any:
    """Declares an array. A length is a number, `BANDS`, or a function of the design's `Sizes`, which may return a
    length for each band instead of their sum."""
    return Member(shape, **facts)


class Record:
    """A C struct, passed by reference. Its annotations are its members, and they start as zero."""


class StageState(Record):
    """The base of every stage's state."""

    saturations: u32


class Subbands(Record):
    """One channel's subbands, from a run of up to a tick. Band k has `count[k]` samples, perhaps none."""

    frames: Size = member(whole=True)
    count: Array[u16] = array(BANDS, whole=True)
    samples: Array[Array[Complex]] = array(BANDS, MAX_SUBBAND_SAMPLES)
    exponents: Array[u16] = array(MAX_SUBBAND_SAMPLES, whole=True)
    """Only if SCALED: sample n of each band is the true one times 2^exponents[n]."""


class Audio(Record):
    """One channel's samples, from a run of up to a tick."""

    frames: Size = member(whole=True)
    samples: Array[Sample] = array(0)


class Constants(BaseModel):
    """The numbers that a stage's `design` works out: integers, and tuples of integers or of other Constants.

    A stage's functions read them from the class, as `Plan.taps`. In C they are macros and constant tables.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="after")
    def _within_widths(self) -> Self:
        for name, field in fields(type(self)).items():
            value, width = getattr(self, name), innermost(field.type)
            if isinstance(width, Width):
                width = width.settled(high=True)
                for each in (min(value, default=0), max(value, default=0)) if isinstance(value, tuple) else (value,):
                    if not width.holds(each):
                        raise ValueError(f"{name} is {each}, which does not fit {width.ctype}")
        return self


@dataclass(frozen=True)
class View:
    """The type of an array or of a view of one."""

    element: "Type"


Type = Width | View | type[Any]
"""A class is a Record, a Constants or one of COMPLEX_TYPES."""


@dataclass(frozen=True)
class Field:
    type: Type
    member: Member


def type_of(annotation: Any) -> Type | None:
    """What an annotation declares, or None if the subset has no such type."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return next((each for each in arguments if isinstance(each, Width)), None)
    if origin in (Array, tuple, Sequence):
        return View(element) if (element := type_of(arguments[0])) else None
    if is_record(annotation) or annotation in COMPLEX_TYPES:
        found: type = annotation
        return found
    return {int: I32, bool: BOOL}.get(annotation)


def is_record(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Record | Constants)


def innermost(kind: Type) -> Type:
    return innermost(kind.element) if isinstance(kind, View) else kind


@remembered
def fields(record: type) -> dict[str, Field]:
    """The members of a record, of constants or of a complex type. Raises TypeError for one that C cannot hold."""
    found = {}
    for name, annotation in get_type_hints(record, include_extras=True).items():
        if issubclass(record, BaseModel) and name not in record.model_fields:
            continue
        kind, facts = type_of(annotation), getattr(record, name, Member()) if issubclass(record, Record) else Member()
        if kind is None:
            raise TypeError(f"{record.__name__}.{name}: give it a width such as i32, since C has integers only")
        if not isinstance(facts, Member):
            raise TypeError(f"{record.__name__}.{name}: members start as zero; set it in the stage's init")
        if issubclass(record, Record) and len(facts.shape) != len(list(_dimensions(kind))):
            raise TypeError(f"{record.__name__}.{name}: an Array needs its length, as in `= array(BANDS)`")
        flag = kind == BOOL and issubclass(record, Record)
        found[name] = Field(U16, replace(facts, bound=(0, 1))) if flag else Field(kind, facts)
    return found


def _dimensions(kind: Type) -> Iterator[View]:
    while isinstance(kind, View):
        yield kind
        kind = kind.element


def band_lengths(length: Length, sizes: Sizes) -> list[int] | int:
    """The elements of each band in turn, or just their number if they belong to no band."""
    if isinstance(length, Setting):
        return [1] * sizes.BANDS if length.name == "BANDS" else int(getattr(sizes, length.name))
    value = length(sizes) if callable(length) else length
    return list(value) if isinstance(value, Sequence) else value


def shape_of(facts: Member, sizes: Sizes) -> list[int]:
    lengths = (band_lengths(length, sizes) for length in facts.shape)
    shape = [sum(length) if isinstance(length, list) else length for length in lengths]
    if not all(isinstance(length, int) and length >= 0 for length in shape) or math.prod(shape) > MAX_ELEMENTS:
        raise ValueError(f"an array of {shape}: its length is an integer from 0 to {MAX_ELEMENTS}")
    return shape


def bound_of(facts: Member, sizes: Sizes) -> tuple[int, int] | None:
    return facts.bound(sizes) if callable(facts.bound) else facts.bound
