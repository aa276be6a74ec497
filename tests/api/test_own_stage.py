"""A user's stage: each kind works on every engine, and each mistake gets one line with its place."""

import pickle
import re
import shutil
import textwrap
from pathlib import Path

import numpy as np
import pytest
import soundfile
from exactness import assert_exact

from barkforge import api
from barkforge.api import UserError, load, open_engine
from barkforge.codegen.library import library
from barkforge.codegen.targets import find_target
from barkforge.hil.profile.measure import profile

STAGES = Path(__file__).parents[1] / "stages"
EXAMPLE = Path(__file__).parents[2] / "examples" / "hearing_assist"
BANK = {"bands": 4, "taps": 48}


def design_of(*chain, folder=STAGES, preset="bank", **keys):
    chain = [name if name.islower() else f"{folder / 'own.py'}:{name}" for name in chain]
    return load({"preset": preset, "name": "own", "chain": chain, "bank": BANK} | keys)


def noise(design, frames=3000, peak=8000):
    return np.random.default_rng(0).integers(-peak, peak, (frames, design.inputs))


@pytest.mark.parametrize("chain", [("Delay", "gains"), ("gains", "Delay")], ids="-".join)
def test_an_audio_stage_has_its_latency_controls_telemetry_and_bypass(chain):
    design, plain = design_of(*chain, microphones=2, delay={"samples": 7}), design_of("gains", microphones=2)
    assert design.latency == plain.latency + 7
    assert_exact(design)
    samples, engine = noise(design), open_engine(design)
    wanted = open_engine(plain).process(np.pad(samples, ((7, 0), (0, 0))))[: len(samples)]
    engine.set_volume(0)
    assert not engine.process(samples[:1000]).any()
    engine.bypass(True)
    assert np.abs(engine.process(samples[1000:])[500:] - wanted[1500:]).max() < 200
    assert engine.telemetry() == {"saturations": 0, "frames": 3000}
    saved = engine.save()
    engine.reset()
    engine.restore(saved)
    assert not engine.signals()["gain_q8"].any()


@pytest.mark.slow
def test_a_stage_may_leave_fewer_channels():
    design = design_of("Mix", "gains", microphones=3)
    assert (design.inputs, design.outputs) == (3, 1)
    assert_exact(design, "emulator")
    samples = noise(design)
    wanted = open_engine(design_of("gains")).process(samples.sum(axis=1) // 3)
    assert np.abs(open_engine(design).process(samples) - wanted).max() < 8


def test_an_integer_form_gets_samples_that_fit_in_float_too():
    design = design_of("gains", "Mix", microphones=3, gains={"gains_db": [12] * 4})
    assert open_engine(design, "float").process(noise(design, peak=32767)[:, [0, 0, 0]]).max() > 32767


def test_a_side_signal_may_go_back_up_the_chain():
    design = design_of("Duck", "Meter", microphones=2)
    assert_exact(design)
    tone = np.outer(np.sin(np.arange(4000) / 10), [10000, 100]).astype(int)
    for kind in ("c", "float"):
        assert np.abs(open_engine(design, kind).process(tone)[2000:]).max(axis=0) == pytest.approx([2500, 100], rel=0.1)


@pytest.mark.slow
def test_a_stage_may_take_the_cancellers_echo():
    design = design_of("anc", "EchoOnly", preset="anc", anc={"tail_ms": 8})
    assert_exact(design)
    reference = noise(design, 16000)[:, 0]
    out = open_engine(design).process(np.column_stack([reference // 2, reference]))
    assert out[8000:].std() == pytest.approx(reference.std() / 4, rel=0.1)


def test_c_of_the_users_own_is_proven_against_its_integer_form(tmp_path):
    assert_exact(design_of("Invert"), "emulator")
    shutil.copytree(STAGES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "invert.c").write_text((STAGES / "invert.c").read_text().replace("-(int32_t)", "~(int32_t)"))
    wrong = design_of("Invert", folder=tmp_path)
    assert wrong.hash != design_of("Invert").hash
    with pytest.raises(AssertionError, match="stage invert"):
        assert_exact(wrong)


@pytest.mark.slow
def test_the_example_is_proven_measured_and_counted(tmp_path):
    built = api.build(EXAMPLE / "assist.toml", out=tmp_path)
    assert built.passed and built.report.cost.latency_ms < 8
    assert built.report.cost.stages["compressor"].mean > 20
    stages = {stage.stage: stage for each in built.report.verification.inputs for stage in each.stages}
    assert 50 < stages["compressor"].sqnr_db < 90
    assert "The envelope is a power" in (tmp_path / "assist_compressor.c").read_text()


def test_the_example_compresses_by_its_ratio():
    design, tone = load(EXAMPLE / "assist.toml"), np.sin(2 * np.pi * 250 * np.arange(8000) / 16000)
    peaks = [open_engine(design).process((tone * peak).astype(int))[6000:].max() for peak in (100, 2000, 16000)]
    assert peaks[0] == pytest.approx(100, rel=0.1)
    assert peaks[2] / peaks[1] == pytest.approx(2, rel=0.15)


def test_a_design_travels_without_its_file(tmp_path):
    shutil.copytree(STAGES, tmp_path / "a")
    design = design_of("Delay", "Invert", folder=tmp_path / "a")
    data = pickle.dumps(design)
    shutil.rmtree(tmp_path / "a")
    assert pickle.loads(data).hash == design.hash


def test_a_lock_file_runs_no_python_and_the_hash_follows_the_code(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    file, spec, out = tmp_path / "stages.py", tmp_path / "assist.toml", tmp_path / "out"
    text, first = file.read_text(), api.generate(spec, out).hash
    file.write_text(text + "open(__file__ + '.ran', 'w').close()\n")
    with pytest.raises(UserError, match="a lock file runs no Python; name the spec"):
        load(out / "assist.design.json")
    assert not (tmp_path / "stages.py.ran").exists()
    file.write_bytes(text.replace("# The envelope", "# This").replace("\n", "\r\n").encode("utf-8-sig"))
    assert load(spec, frozen_in=out).hash == first
    for old, new in ((">> 9", ">> 10"), ("1 - 1 / keys.ratio", "1 - 0.5 / keys.ratio")):
        file.write_text(text.replace(old, new))
        assert load(spec, frozen_in=out).hash == load(spec).hash != first
        assert not api.generate(spec, out, check=True).passed


TEMPLATE = """from barkforge.api import *
class State(StageState):
    total: i32
    line: Array[i16] = array(4)
def bump(state: State) -> i32:
    state.total += 1
    return state.total
def run(state: State, audio: Audio) -> None:
    for n in range(audio.frames):
        x = audio.samples[n]
{}
Mine = Stage(state=State, fixed={{"run": run}})
"""


def mistaken(tmp_path, text):
    (tmp_path / "mine.py").write_text(text, encoding="utf-8")
    (tmp_path / "spec.toml").write_text(
        'preset = "bank"\nchain = ["mine.py:Mine", "gains"]\n[bank]\nbands = 4\ntaps = 48'
    )
    return tmp_path / "spec.toml"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("while x: pass", "`while x:` is outside the subset"),
        ("y = [x, 1]", "outside the subset"),
        ("y = x ** 2", "outside the subset"),
        ("y = x * 0.5", "`0.5` is a float"),
        ("y = x / 2", "`/` gives a float"),
        ("y = float(x)", "has no floats"),
        ("print(x)", "`print` has no C"),
        ("y = z", "`z` is unknown"),
        ("y = y + 1", "`y` may have no value here"),
        ("state.totl = 1", "State has no member `totl`"),
        ("y = state.line[-1]", "an index counts from 0"),
        ("y = x << 40", r"cannot be shifted by 40; widen it first, as in i64\(x\)"),
        ("state.line[0] = 40000", "40000 does not fit int16_t"),
        ("y = x and 3", "compare each side"),
        ("y = bump(state) + state.total", "C leaves the order open"),
        ("y = clamp(x, 1)", "clamp takes 3 arguments, not 2"),
        ("y = Complex(1, 2) + 1", "is Complex, where an integer is needed"),
        ("n = 2", "counter cannot be changed"),
        ("for v in state.line: pass", "a loop runs over range"),
        ("y = = 1", "invalid syntax"),
    ],
)
def test_python_outside_the_subset_is_named_with_its_line(tmp_path, line, message):
    with pytest.raises(UserError, match=rf"mine\.py:11: .*{message}") as raised:
        load(mistaken(tmp_path, TEMPLATE.format(textwrap.indent(line, " " * 8))))
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("total: i32", "total: float", r":12: State.total: give it a width"),
        ("total: i32", "total: i32 = 3", r":12: State.total: members start as zero"),
        (" = array(4)", "", r":12: State.line: an Array needs its length"),
        ("array(4)", "array(lambda n: n.taps)", r":4: AttributeError"),
        ("audio: Audio)", "audio)", ":8: `audio` needs a type"),
        ("audio: Audio)", "audio: Audio, echo: Echo)", ":8: mine takes `echo`, which no earlier stage"),
        ("audio: Audio)", "audio: Audio, references: Audio)", ":8: mine has `references` as Audio, where"),
        ('"run": run}', '"run": run}, outputs=2', ":8: mine works on 2 channels and would get 1"),
        ('"run": run', '"rn": run', ":12: nothing calls `rn`"),
        ("array(4)", "array(10**9)", ": ValueError: an array of .* from 0 to 1048576"),
        ('"run": run}', '"run": run, "save": bump}, controls=["save"]', ":12: a control .* cannot be named `save`"),
        ("Mine = ", "Other = ", r": it has no `Mine = Stage\(...\)`; it has Other"),
        ("from barkforge.api import *", "import nothing", ":1: ModuleNotFoundError"),
    ],
)
def test_a_wrong_declaration_is_named_with_its_line(tmp_path, old, new, message):
    with pytest.raises(UserError, match=rf"mine\.py{message}"):
        load(mistaken(tmp_path, TEMPLATE.format("        pass").replace(old, new)))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("state.total = x * x * x", "`x * x * x` overflows: 8000000000 does not fit int32_t"),
        ("audio.samples[n] = 20 * x", "`20 * x` overflows: 40000 does not fit int16_t"),
        ("state.line[x >> 8] = 1", "`state.line[x >> 8]` is out of range: its index is 7"),
        ("state.total = 1 // (x - 2000)", "`1 // (x - 2000)` divides by zero"),
    ],
)
def test_a_fault_is_named_with_its_line_and_its_input_sample(tmp_path, barkforge, line, message):
    spec, samples = mistaken(tmp_path, TEMPLATE.format(" " * 8 + line)), np.ones(20000, np.int16)
    samples[12345] = 2000
    with pytest.raises(UserError, match=re.escape(f"mine.py:11: {message}, at input sample 12345 (2000)")):
        open_engine(spec, "sim").process(samples)
    if "index" in message:
        soundfile.write(tmp_path / "in.wav", samples, 16000)
        done = barkforge("run", spec, "in.wav", "-o", "out.wav", status=2)
        assert len(done.stderr.splitlines()) == 1 and "mine.py:11" in done.stderr


def test_a_name_may_have_another_type_in_another_block(tmp_path):
    lines = [
        "        state.line[n & 3] = x",
        "    for n in range(audio.frames):",
        "        x = state.line",
        "        audio.samples[n] = x[1]",
    ]
    samples = np.full(400, 1000)
    plain = open_engine(design_of("gains")).process(samples)
    assert np.array_equal(
        open_engine(mistaken(tmp_path, TEMPLATE.format("\n".join(lines))), "sim").process(samples), plain
    )


def test_a_float_form_that_cannot_run_is_named(tmp_path):
    text = TEMPLATE.format("        pass\ndef exact(state, audio):\n    audio.sample[0] = 1")
    spec = mistaken(tmp_path, text.replace('{"run": run}', '{"run": run}, reference={"run": exact}'))
    with pytest.raises(UserError, match=r"mine\.py:12: the float form cannot run: .*sample"):
        open_engine(spec, "float").process(np.ones(10, int))


def test_a_float_form_is_held_to_its_arrays(tmp_path):
    text = TEMPLATE.format("        pass\ndef exact(state, audio):\n    state.line[audio.frames] = 1")
    spec = mistaken(tmp_path, text.replace('{"run": run}', '{"run": run}, reference={"run": exact}'))
    with pytest.raises(UserError, match=r"mine\.py:13: .* is out of range: its index is 4, at input sample 3"):
        open_engine(spec, "float").process(np.ones(10, int))


def test_a_stage_that_depends_on_the_calls_is_told_so(tmp_path):
    design = load(mistaken(tmp_path, TEMPLATE.format("        audio.samples[n] = n")))
    with pytest.raises(AssertionError, match="depends on how the stream is cut"):
        assert_exact(design)


def test_members_may_have_the_names_of_c_and_of_complex_parts(tmp_path):
    lines = (
        "        state.re = x\n        state.signed += state.re >> 8\n        state.clock = state.my_saturations = 3"
    )
    members = "re: i32\n    signed: i64\n    clock: i16\n    my_saturations: u32\n    total: i32"
    assert_exact(load(mistaken(tmp_path, TEMPLATE.format(lines).replace("total: i32", members))))


def test_a_stage_cannot_take_the_name_of_another_file_or_member(tmp_path):
    files = library(load({"preset": "anc", "name": "x", "io": {"slot_bits": 32}}), find_target("cortex-m4"))
    state = re.search(r"{([^{]*)} x_state;", files["x.h"])[1]
    names = {*re.findall(r"x_(\w+)\.c", " ".join(files)), *re.findall(r"(\w+)(?:\[\w+\])?;", state)}
    assert {"slots", "offsets"} <= names
    for name in names:
        with pytest.raises(UserError, match="uses the name"):
            load({"preset": "anc", "chain": [f"{tmp_path}/mine.py:{name}"]})


@pytest.mark.parametrize("name", ["sum", "subbands", "gains_run", "mine_state"])
def test_a_control_cannot_take_a_name_of_the_library(tmp_path, name):
    text = TEMPLATE.format("        pass").replace('"run": run}', f'"run": run, "{name}": bump}}, controls=["{name}"]')
    with pytest.raises(UserError, match=rf"mine\.py:5: mine has the control `{name}`"):
        library(load(mistaken(tmp_path, text)), find_target("cortex-m4"))


@pytest.mark.parametrize("name", ["GainsMore", "Round"])
def test_a_stages_cost_does_not_hang_on_its_name(tmp_path, name):
    def costs(name):
        (tmp_path / f"{name}.py").write_text(TEMPLATE.format("        bump(state)").replace("Mine", name))
        chain = ["gains", f"{tmp_path / name}.py:{name}"]
        design = load({"preset": "bank", "chain": chain, "bank": BANK, "gains": {"gains_db": [3] * 4}})
        found = profile(design, find_target("cortex-m4"), noise(design, 256), every_phase=False)
        return [spread.mean for spread in found.stages.values()]

    assert costs(name) == costs("Mine")
