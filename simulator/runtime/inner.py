"""numba, with the work left out that takes most of its compile time.

It would optimise each function and make machine code of it, and then do both again in every caller. Here inner
functions stay plain LLVM until the entry, which Python calls, takes them in.
"""

import dis
from typing import Any

from numba import types
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager
from numba.core.cpu_options import FastMathOptions
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin

ANY_ORDER = {"reassoc", "contract", "nsz"}
"""Float sums may be taken in any order, so that their loops vectorise."""
_Library: Any = JITCodeLibrary
_Template: Any = AbstractTemplate


class _Unoptimised(_Library):  # type: ignore[misc]
    def _optimize_functions(self, _module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Plain(compiler.CompilerBase):  # type: ignore[misc]
    """Only the passes that scalar code needs. It frees no variable, so it is for code that allocates nothing."""

    def define_pipelines(self) -> list[Any]:
        passes = PassManager("plain")
        for each in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(each)
        passes.finalize()
        return [passes]


class _OptimisedOnce(_Library):  # type: ignore[misc]
    """numba optimises three times over, to prune the counting of references."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class Entry(_Plain):
    """The pipeline of a plain function that Python calls."""

    def define_pipelines(self) -> list[Any]:
        self.state.library = _OptimisedOnce(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


def inner(function: Any, *, plain: bool = True) -> Any:
    """Lets compiled code call `function`, which stays a Python function too."""
    results: dict[tuple[Any, ...], Any] = {}

    def compiled(kinds: tuple[Any, ...]) -> Any:
        if kinds not in results:
            flags, target = compiler.Flags(), cpu_target.target_context
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            flags.nrt, flags.error_model, flags.fastmath = not plain, "numpy", FastMathOptions(ANY_ORDER)
            library = _Unoptimised(target.codegen(), function.__name__)
            results[kinds] = compiler.compile_extra(
                cpu_target.typing_context,
                target,
                function,
                kinds,
                None,
                flags,
                {},
                library,
                _Plain if plain else compiler.Compiler,
            )
            if any(each.opname == "FOR_ITER" for each in dis.get_instructions(function)):
                # Inside a caller's loop, LLVM's test for overlapping arrays fails, and the loop is not vectorised.
                library.get_function(results[kinds].fndesc.llvm_func_name).add_function_attribute("noinline")
        return results[kinds]

    class Call(_Template):  # type: ignore[misc]
        key = function

        def generic(self, kinds: Any, named: Any) -> Any:
            # numba would compile a function again for each constant that it is called with.
            plain = tuple(map(types.unliteral, kinds))
            return None if named else signature(compiled(plain).signature.return_type, *plain)

    def emit(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        result = compiled(tuple(called.args))
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, result.signature, arguments)

    infer_global(function, types.Function(Call))
    lower_builtin(function, types.VarArg(types.Any))(emit)
    return function
