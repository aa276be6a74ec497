"""Functions that only compiled code calls, which get no wrapper for Python and no machine code of their own."""

import dis
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.cpu_options import FastMathOptions
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin

from .pipeline import Plain, Unlinked

ANY_ORDER = {"reassoc", "contract", "nsz"}
"""Float sums may be taken in any order, so that their loops vectorise."""
_Template: Any = AbstractTemplate


def inner(function: Any, *, plain: bool = True) -> Any:
    """Lets compiled code call `function`, which stays a Python function too."""
    results: dict[tuple[Any, ...], Any] = {}

    def compiled(kinds: tuple[Any, ...]) -> Any:
        if kinds not in results:
            flags, target = compiler.Flags(), cpu_target.target_context
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            flags.nrt, flags.error_model, flags.fastmath = not plain, "numpy", FastMathOptions(ANY_ORDER)
            library = Unlinked(target.codegen(), function.__name__)
            results[kinds] = compiler.compile_extra(
                cpu_target.typing_context,
                target,
                function,
                kinds,
                None,
                flags,
                {},
                library,
                Plain if plain else compiler.Compiler,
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
        context.add_linking_libs(result.library.closure())
        return context.call_internal(builder, result.fndesc, result.signature, arguments)

    infer_global(function, types.Function(Call))
    lower_builtin(function, types.VarArg(types.Any))(emit)
    return function
