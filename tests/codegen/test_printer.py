"""Random programs of the subset give the same in Python itself, in numba and in C, whatever the width of `int`."""

import ast
import random
import subprocess
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import pytest
import random_programs
from programs import require
from random_programs import HEAD, PLAN, value_of
from specs import seeds

from barkforge.api import Pair, Stage, UserError, load
from barkforge.codegen.library import library
from barkforge.codegen.printer.text import comment, literal
from barkforge.codegen.printer.types import Types
from barkforge.codegen.printer.unit import Unit, checked_entries
from barkforge.codegen.targets import TARGETS
from barkforge.core.language.integers import I64
from barkforge.designer.stage_file import run_file
from barkforge.simulator.runtime import native
from barkforge.simulator.runtime.interpreted import Fault
from barkforge.simulator.runtime.memory import Memory, Packed, layout_of
from barkforge.simulator.runtime.program import StageProgram
from barkforge.simulator.runtime.translate import Module

MEMBERS = {"a": "i16", "b": "u16", "c": "i32", "d": "u32", "e": "i64"}
LVALUES = [*MEMBERS, *(f"line[{index}]" for index in range(4)), "pair.re", "pair.im"]
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"]
TRUE_FAULTS = ["-Wno-div-by-zero", "-Wno-overflow", "-Wno-shift-overflow", "-Wno-type-limits"]
"""Random programs have these where no case reaches, and tests that cannot fail."""


class Case(NamedTuple):
    function: object
    before: list
    arguments: list
    result: int
    after: list


class Programs:
    """Functions that the checker accepts, and for each the inputs on which nothing overflows."""

    def __init__(self, seed, count):
        rng = random.Random(seed)
        helpers, texts, self.widths = [], [HEAD], {}
        while len(self.widths) < count:
            name = f"f{len(texts)}"
            entry, text = (
                random_programs.helper(rng, name) if len(helpers) < 3 else random_programs.function(rng, name, helpers)
            )
            try:
                module = run_file(Path("random.py"), "\n\n".join([*texts[:4], text]))
                checked_entries([getattr(module, name)], high=False)
            except UserError:
                continue
            texts.append(text)
            helpers.append(entry) if len(helpers) < 3 else self.widths.update({name: entry})
        self.text = "\n\n".join(texts)
        self.module = run_file(Path("random.py"), self.text)
        self.sizes = SimpleNamespace(**dict(self.module.Plan(**PLAN)))
        self.functions = {name: getattr(self.module, name) for name in self.widths}
        self.faults = 0
        self.cases = list(self._cases(rng))

    def _cases(self, rng):
        state = self.module.State
        checked = StageProgram(Stage(fixed=self.functions, state=state), self.module.Plan, (), False, "standard")
        context, python = checked.context(self.sizes), {}
        exec(self.text, python)
        python["Plan"] = self.sizes
        for name, widths in self.widths.items():
            for _ in range(12):
                before = [value_of(rng, width) for width in (*MEMBERS.values(), *["i32"] * 6)]
                arguments, memory = [value_of(rng, width) for width in widths], self.memory(before)
                try:
                    simulated = checked.call(name, context, memory.address(), *arguments)
                except Fault:
                    self.faults += 1
                    continue
                plain = SimpleNamespace(
                    **dict(zip(MEMBERS, before[:5], strict=True)), line=before[5:9], pair=Pair(*before[9:])
                )
                result = int(python[name](plain, *arguments))
                after = [*(int(getattr(plain, each)) for each in MEMBERS), *map(int, plain.line), *map(int, plain.pair)]
                assert (simulated, self.values(memory)) == (result, after), self.source(name)
                yield Case(self.functions[name], before, arguments, result, after)

    def memory(self, values):
        memory, left = Memory.new(self.module.State, layout_of(self.module.State, "int"), 1, self.sizes), iter(values)
        for name in (*MEMBERS, "line", "pair"):
            memory.values(name).flat = [next(left) for _ in range(memory.values(name).size)]
        return memory

    def values(self, memory):
        return [int(value) for name in (*MEMBERS, "line", "pair") for value in memory.values(name).flat]

    def source(self, name):
        return ast.unparse(next(node for node in ast.parse(self.text).body if getattr(node, "name", "") == name))

    def write_c(self, folder, most_cases):
        """`first_wrong` returns the number of the first case that fails, counted from 1."""
        for name, text in library(load({"preset": "paper-bank", "name": "t"}), TARGETS["portable"]).items():
            (folder / name).write_text(text, encoding="utf-8")
        types = Types("t", False)
        types.declare(self.module.State, "t_random_", self.sizes)
        entries = {function: f"t_{name}" for name, function in self.functions.items()}
        unit = Unit(checked_entries(entries, high=False), entries, types, self.sizes, {"min32"})
        lines = ['#include "t_arithmetic.h"', *types.lines, *unit.prototypes(), *unit.constants(), *unit.functions()]
        (folder / "printed.h").write_text("\n".join(lines) + "\n", encoding="utf-8")
        self.compiled = self.cases[:: -(-len(self.cases) // most_cases)]
        checks = []
        for number, case in enumerate(self.compiled, 1):
            given = " ".join(f"s.{each} = {literal(value)};" for each, value in zip(LVALUES, case.before, strict=True))
            call = f"{entries[case.function]}(&s, {', '.join(map(literal, case.arguments))})"
            wrong = [f"{call} != {literal(case.result)}"]
            wrong += [f"s.{each} != {literal(value)}" for each, value in zip(LVALUES, case.after, strict=True)]
            checks.append(f"{given} if ({' || '.join(wrong)}) return {number};")
        head = f'#include "t.h"\n{chr(10).join(types.lines + unit.prototypes())}\nstatic t_random_state s;\n'
        (folder / "printed.c").write_text('#include "printed.h"\n', encoding="utf-8")
        return head + "int first_wrong(void) {\n" + "\n".join(checks) + "\nreturn 0; }\n"

    def assert_right(self, number):
        assert not number, (self.source((case := self.compiled[number - 1]).function.__name__), case)


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr[:3000]
    return done


@pytest.mark.parametrize("seed", seeds(1, 4))
def test_c_gives_pythons_results_with_no_warning_and_nothing_undefined(tmp_path, seed):
    require("gcc")
    programs = Programs(seed, 150)
    assert len(programs.cases) > 400 and programs.faults > 100
    main = '#include <stdio.h>\nint main(void) { printf("%d", first_wrong()); return 0; }\n'
    (tmp_path / "main.c").write_text(programs.write_c(tmp_path, 2000) + main, encoding="utf-8")
    undefined = ["-fsanitize=undefined", "-fno-sanitize-recover=all"]
    run("gcc", *STRICT, *TRUE_FAULTS, "-fsyntax-only", "printed.c", cwd=tmp_path)
    run("gcc", "-w", *undefined, "-c", "printed.c", cwd=tmp_path)
    run("gcc", "-w", "main.c", "printed.o", "-lubsan", "-o", "main", cwd=tmp_path)
    programs.assert_right(int(run("./main", cwd=tmp_path).stdout))


@pytest.mark.slow
@pytest.mark.parametrize("seed", [4, 5])
def test_a_16_bit_int_changes_nothing(tmp_path, seed):
    require("avr-gcc", "simavr")
    programs = Programs(seed, 100)
    main = """#include <avr/io.h>
    #include <avr/interrupt.h>
    #include <avr/sleep.h>
    #include <stdio.h>
    int main(void) {
        char text[24];
        UCSR0B = 1 << TXEN0;
        sprintf(text, "wrong=%d;\\n", first_wrong());
        for (char *at = text; *at; at++) { while (!(UCSR0A & 1 << UDRE0)) {} UDR0 = *at; }
        cli(); sleep_mode();
    }"""
    (tmp_path / "main.c").write_text(programs.write_c(tmp_path, 200) + main, encoding="utf-8")
    run("avr-gcc", "-mmcu=atmega2560", "-O1", "-w", "main.c", "printed.c", "-o", "main.elf", cwd=tmp_path)
    done = run("simavr", "-m", "atmega2560", "-f", "16000000", "main.elf", cwd=tmp_path)
    programs.assert_right(int((done.stdout + done.stderr).partition("wrong=")[2].partition(";")[0]))


def test_numba_gives_pythons_results():
    programs = Programs(6, 12)
    layout = layout_of(programs.module.Plan, "constant")

    module, constants = Module(), Packed(layout, vars(programs.sizes))
    names = {function: module.add(function, "int") for function in programs.functions.values()}
    branches = "".join(
        f"    if which == {index}: return {name}(_plan(plan, 1)[0], _state(state, 1)[0], x, y, z)\n"
        for index, name in enumerate(names.values())
    )
    space = {}
    exec("\n".join([*module.texts, f"def entry(which, plan, state, x, y, z):\n{branches}    return 0"]), space)
    for name in (*module.names.values(), "entry"):
        space[name] = native.compiled(space[name], entry=name == "entry", plain=True, cached=False)
    state = layout_of(programs.module.State, "int")
    space |= {"_pair": native.pair, "_plan": native.span_at(layout), "_state": native.span_at(state)}
    assert len(programs.cases) > 30
    for case in programs.cases:
        memory, which = programs.memory(case.before), list(names).index(case.function)
        result = space["entry"](which, constants.address, memory.address(), *case.arguments)
        assert (result, programs.values(memory)) == (case.result, case.after), programs.source(case.function.__name__)


def test_any_text_stays_a_comment():
    text = "\n".join(comment("a */ b /* c ??/\n\nd \\"))
    assert text.count("*/") == text.count("/*") == 1 and "??" not in text and "\\" not in text


def test_the_most_negative_values_have_literals():
    assert [literal(-(1 << 31)), literal(I64.low), literal(-32768)] == ["INT32_MIN", "INT64_MIN", "(-INT32_C(32768))"]
