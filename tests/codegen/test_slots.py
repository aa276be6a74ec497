"""[io]: frames as DMA delivers them."""

import numpy as np
import pytest
import soundfile
from specs import seeds

from barkforge.api import generate, load, open_engine, profile, run
from barkforge.codegen.host import HostEngine
from barkforge.codegen.library import library
from barkforge.codegen.targets import TARGETS
from barkforge.codegen.toolchain.compiler import ZIG, Toolchain
from barkforge.core.errors import UserError
from barkforge.hil.project import shipped_files
from barkforge.validation.verify.exact import Code
from barkforge.validation.verify.slots import hard_frames, slots_difference

BANK = {"structure": "direct", "scale": "uniform", "bands": 3, "taps": 24, "attenuation_db": 30}
MONO = {"preset": "paper-bank", "name": "unit", "bank": BANK}
PAIR = {"preset": "paper-anc", "name": "unit", "bank": BANK, "anc": {"tail_ms": 2}}
TDM = {"slot_bits": 32, "slots": 4, "inputs": [3, 1], "gain_shift": [2, 0], "output_slots": 2, "outputs": [0, 1]}
STRICT = Toolchain(None, "-Wall -Wextra -Wconversion -pedantic -Werror -fsanitize=undefined -fsanitize-trap=undefined")


def test_the_conversions_by_hand():
    slots = load(PAIR | {"io": TDM}).slots
    frames = np.array([[9, 0x1234_8000, 9, 0x0001_2000], [9, 0x7FFF_FFFF, 9, -0x2000_4000], [9, -0x8001, 9, -0x2000]])
    samples, clipped = slots.take(frames)
    assert (samples.tolist(), clipped) == ([[5, 0x1235], [-32768, 32767], [0, -1]], 2)
    assert slots.give(np.array([[-2]])).tolist() == [[-0x2_0000, -0x2_0000]]
    low = load(MONO | {"io": {"data_bits": 24, "slots": 2, "outputs": [1]}}).slots
    assert low.take(np.array([[0x00FF_FE00, 0], [0x5A00_0300, 0]]))[0].tolist() == [[-2], [3]]
    assert low.give(np.array([[3]])).tolist() == [[0, 0x300]]


def random_io(rng, inputs, high):
    slot_bits, slots = 32 if high else int(rng.choice([16, 32])), int(rng.integers(2, 9))
    return {
        "slot_bits": slot_bits,
        "data_bits": int(rng.choice([bits for bits in (16, 17, 24, 32) if 16 + 8 * high <= bits <= slot_bits])),
        "layout": str(rng.choice(["interleaved", "planar"])),
        "slots": slots,
        "inputs": rng.permutation(slots)[:inputs].tolist(),
        "gain_shift": rng.choice([0, 1, 7], inputs).tolist(),
        "outputs": rng.permutation(slots)[: rng.integers(1, 3)].tolist(),
    }


@pytest.mark.parametrize("seed", seeds(2, 10))
def test_the_c_is_the_model(seed):
    high = seed % 3 == 2
    spec = PAIR | {"precision": {"profile": "high" if high else "standard"}}
    design = load(spec | {"io": random_io(np.random.default_rng(seed), 2, high)})
    target = TARGETS["cortex-m0plus" if seed % 2 else "portable"]
    code = Code(design, target, ZIG if seed % 2 else STRICT, shipped_files(design, target))
    engine = "emulator" if seed % 2 else "c"
    assert slots_difference(code, engine) is None
    with code.open(engine) as running:
        assert running.selftest()


def test_a_wrong_slot_fails_the_check_and_the_selftest():
    design, target = load(PAIR | {"io": TDM}), TARGETS["portable"]
    sources = shipped_files(design, target)
    sources["unit_slots.c"] = sources["unit_slots.c"].replace("slot[3]", "slot[2]")
    assert slots_difference(Code(design, target, ZIG, sources), "c")
    assert not HostEngine(design, target, sources=sources).selftest()


@pytest.mark.parametrize("io", [TDM, {"data_bits": 24, "slots": 2, "inputs": [1, 0], "gain_shift": 1}])
def test_run_makes_of_a_dump_what_the_firmware_does(io, tmp_path):
    design = load(PAIR | {"io": io})
    frames = hard_frames(design, 2000)
    frames.tofile(tmp_path / "dump.raw")
    run(design, tmp_path / "dump.raw", tmp_path / "out.wav", "sim", raw=f"s32le,16000,{frames.shape[1]}")
    firmware = open_engine(design, "c").process_slots(frames)[0][design.latency :, 0] >> design.slots.data_bits - 16
    assert np.array_equal(soundfile.read(tmp_path / "out.wav", dtype="int16")[0][: len(firmware)], firmware)


@pytest.mark.slow
@pytest.mark.parametrize("core", ["cortex-m4", "cortex-m0plus", "rv32imc"])
@pytest.mark.parametrize("io", [TDM, {"layout": "planar", "data_bits": 24, "inputs": [1, 0], "gain_shift": 1}])
def test_it_costs_at_most_ten_instructions_a_channel(core, io):
    samples = np.random.default_rng(0).integers(-5000, 5000, (1280, 2))
    cost = profile(PAIR | {"io": io}, target=core, samples=samples).functions["unit_process_slots"]
    assert 3 < cost <= 10 * 3


def test_the_table_reaches_the_hash_and_a_folder_that_has_a_lock_file(tmp_path):
    plain, with_io = generate(PAIR, tmp_path), generate(PAIR | {"io": TDM}, tmp_path)
    assert len({plain.hash, with_io.hash, load(PAIR | {"io": TDM | {"gain_shift": 1}}).hash}) == 3
    assert "unit_slots.c" in with_io.changes.written and "unit_slots.c" not in library(load(PAIR), TARGETS["portable"])
    assert load(tmp_path / "unit.design.json").slots == load(PAIR | {"io": TDM}).slots


@pytest.mark.parametrize(
    ("io", "cause"),
    [
        ({"inputs": [0]}, "one for each input"),
        ({"inputs": [1, 1]}, "named twice"),
        ({"slots": 2, "inputs": [0, 2]}, "only slots 0 to 1"),
        ({"slot_bits": 16, "data_bits": 24}, "must fit"),
        ({"slot_bits": 24}, "slot_bits"),
        ({"gain_shift": 8}, "gain_shift"),
        ({"outputs": []}, "a slot for each output"),
    ],
)
def test_what_cannot_be_is_refused(io, cause):
    with pytest.raises(UserError, match=cause):
        load(PAIR | {"io": io})
