"""numba, with a cache that cannot serve stale code. A Design is run-time data, so a new spec compiles nothing."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from ..core.cache import cache_dir, digest
from .runtime.inner import ANY_ORDER, inner
from .runtime.pipeline import Entry

F = TypeVar("F", bound=Callable[..., Any])


def jit(function: F) -> F:
    return _compile(function)


def jit_float(function: F) -> F:
    """Compiles a stage of a float reference, whose sums may be taken in any order."""
    return _compile(function, fastmath=ANY_ORDER)


def jit_stage(function: F) -> F:
    """Compiles a stage that allocates nothing. Counting references to its many arrays would take most of its time."""
    return _compile(function, _nrt=False, fastmath=ANY_ORDER, pipeline_class=Entry)


def jit_step(function: F) -> F:
    """Compiles a function into its compiled callers only. Called from Python, it runs as Python."""
    return cast(F, inner(function))


def _compile(function: F, **options: object) -> F:
    # numba watches only a function's own file, and would miss a change to a helper in another.
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _cache_folder(Path(function.__code__.co_filename).parent)
    try:
        compiler = numba.njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
        return cast(F, compiler(function))
    finally:
        numba.config.CACHE_DIR = users_folder


@cache
def _cache_folder(folder: Path) -> str:
    """Named by the content of a folder, of the designer's of the same name, and of the vocabulary."""
    here = Path(__file__).parent
    # Constants of the designer are compiled in too.
    constants = here.parent / "designer" / folder.relative_to(here)
    sources = [*folder.glob("*.py"), *constants.glob("*.py"), here / "arithmetic.py", here / "jit.py"]
    sources.append(here.parent / "core/language/vocabulary.py")
    sources += [here / "runtime/inner.py", here / "runtime/pipeline.py"]
    return str(cache_dir("numba") / digest(path.read_bytes() for path in sorted(sources)))
