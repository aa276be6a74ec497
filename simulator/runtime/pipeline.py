"""numba's pipeline, with the work left out that takes most of its compile time.

It would optimise each function and make machine code of it, and then do both again in every caller. Here inner
functions stay plain LLVM until the entry, which Python calls, takes them in.
"""

import operator
from copy import copy
from functools import cache
from typing import Any

from numba import types
from numba.core import compiler, lowering, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.registry import cpu_target

from ...core.stack import with_room

_Library: Any = JITCodeLibrary


class Unlinked(_Library):  # type: ignore[misc]
    """An inner function's code, which only names the libraries that it calls."""

    def _optimize_functions(self, _module: Any) -> None:
        pass

    def finalize(self) -> None:
        self._finalized = True

    def closure(self) -> list[Any]:
        """Itself and all that it calls, callers first, since the linker drops what nothing calls yet."""
        return [self, *dict.fromkeys(self._linking_libraries)]


class _OptimisedOnce(_Library):  # type: ignore[misc]
    """numba optimises three times over, to prune the counting of references."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Lower(lowering.Lower):  # type: ignore[misc]
    def lower_binop(self, kind: Any, expression: Any, operation: Any) -> Any:
        """numba first looks for three special forms with constant operands, which only a power has."""
        called, operands = self.fndesc.calltypes[expression], (expression.lhs.name, expression.rhs.name)
        numbers = all(isinstance(each, types.Number) for each in called.args)
        if operation in (operator.pow, operator.ipow) or not numbers:
            return super().lower_binop(kind, expression, operation)
        values = [
            self.context.cast(self.builder, self.loadvar(name), self.typeof(name), wanted)
            for name, wanted in zip(operands, called.args, strict=True)
        ]
        result = self.context.get_function(operation, called)(self.builder, values)
        return self.context.cast(self.builder, result, called.return_type, kind)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "barkforge_lowering", _Lower


@cache
def _typing() -> Any:
    """numba's typing context, but one that works out each call's type once."""
    shared = cpu_target.typing_context
    own, resolve = copy(shared), cache(lambda function, kinds: shared.resolve_function_type(function, kinds, {}))
    own.resolve_function_type = lambda function, kinds, named: (
        resolve(function, tuple(kinds))
        if isinstance(function, types.Function) and not named
        else shared.resolve_function_type(function, kinds, named)
    )
    return own


def _passes(*, ssa: bool) -> Any:
    passes = PassManager("plain")
    for each in (
        untyped_passes.TranslateByteCode,
        untyped_passes.FixupArgs,
        untyped_passes.IRProcessing,
        untyped_passes.GenericRewrites,
        *[untyped_passes.ReconstructSSA] * ssa,
        typed_passes.NopythonTypeInference,
        *[typed_passes.PreLowerStripPhis] * ssa,
        _Lowering,
        typed_passes.NoPythonBackend,
    ):
        passes.add_pass(each)
    passes.finalize()
    return passes


class Plain(compiler.CompilerBase):  # type: ignore[misc]
    """Only the passes that scalar code needs. It frees no variable, so it is for code that allocates nothing."""

    def compile_extra(self, function: Any) -> Any:
        return with_room(lambda: super(Plain, self).compile_extra(function))

    def define_pipelines(self) -> list[Any]:
        """numba takes the second if the first fails, as it does where one name has two types."""
        self.state.typingctx = _typing()
        return [_passes(ssa=False), _passes(ssa=True)]


class Entry(Plain):
    """The pipeline of a plain function that Python calls."""

    def define_pipelines(self) -> list[Any]:
        self.state.library = _OptimisedOnce(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()
