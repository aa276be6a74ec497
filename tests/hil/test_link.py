"""The serial protocol under every fault of the line: the right result or a link fault, and never a mismatch."""

import json
import random
import struct
import subprocess
import time
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from fake_board import FakeBoard, build_for_host
from programs import require

from barkforge.api import LinkError, UserError, hil, load, open_engine
from barkforge.codegen.protocol import REPLY, Command, Status
from barkforge.hil.board.link import frame, unframe

SPEC = {"preset": "bank", "name": "unit", "bank": {"bands": 4, "taps": 48, "attenuation_db": 40}}
QUICK = {"seconds": 0.1, "baud": 4_000_000, "timeout_s": 0.1}


@pytest.fixture(scope="module")
def design():
    return load(SPEC)


@pytest.fixture(scope="module")
def program(design, tmp_path_factory):
    return build_for_host(design, tmp_path_factory.mktemp("board"))


def command_of(encoded):
    return unframe(encoded.strip(b"\0"))[0]


def every(period, fault):
    return lambda number, data: fault(data) if number % period == 0 else data


def late(data):
    time.sleep(0.25)
    return data


def flip_a_bit(data):
    return data[:5] + bytes([data[5] ^ 0x10]) + data[6:]


FAULTS = {
    "lost frame": lambda data: b"",
    "lost byte": lambda data: data[:4] + data[5:],
    "lost end": lambda data: data[:-3],
    "flipped bit": flip_a_bit,
    "stall": late,
}
HARMLESS = {
    "twice": lambda data: data + data,
    "noise": lambda data: random.Random(len(data)).randbytes(300) + data,
    "log line": lambda data: b"adc: overrun\r\n" + data,
}


@pytest.mark.slow
def test_under_a_limit_in_time_the_board_also_makes_the_worst_call(program):
    with FakeBoard(program, cycles=64000) as board:
        result = hil(SPEC | {"budget": {"clock_mhz": 16.0}}, port=board.port, seconds=0.05, timeout_s=10)
    assert result.passed and result.budget[0].value == 50
    assert (result.runs[-1].name, result.runs[-1].frames) == ("the worst call that profile finds", 128)


def test_a_clean_line_carries_no_state(design, program):
    with FakeBoard(program, cycles=64000) as board:
        result = hil(design, port=board.port, seconds=0.1, timeout_s=10)
    assert result.passed and result.selftest_passed and result.retries == 0
    assert result.runs[0].frames == 1600 and result.runs[1].telemetry["saturations"] > 0
    assert (result.time_unit, result.time_per_sample.worst, result.millions_per_second.mean) == ("cycles", 500, 8)
    commands = Counter(map(command_of, board.requests))
    assert commands[Command.CONTROL] == len(design.exercise())
    assert commands[Command.GET_STATE] == commands[Command.SET_STATE] == 0


@pytest.mark.parametrize("direction", ["to_board", "to_host"])
@pytest.mark.parametrize("fault", FAULTS | HARMLESS)
def test_a_faulty_line_gives_the_same_result(design, program, direction, fault):
    """Had any block been processed twice, the state would differ from then on."""
    with FakeBoard(program, **{direction: every(19, (FAULTS | HARMLESS)[fault])}) as board:
        result = hil(design, port=board.port, **QUICK)
    assert result.passed
    assert result.retries >= 2 or fault in HARMLESS


def test_a_board_that_boots_when_the_port_opens(design, program):
    with FakeBoard(program, boot_s=1.0) as board:
        assert hil(design, port=board.port, **QUICK).passed


def test_time_outs_follow_the_baud_rate(design, program):
    def at_9600_baud(number, data):
        time.sleep(len(data) * 10 / 9600)
        return data

    with (
        FakeBoard(program, at_9600_baud, at_9600_baud) as board,
        open_engine(design, "board", port=board.port, baud=9600, timeout_s=0.02) as engine,
    ):
        samples = np.full(256, 999)  # a second on the line, which six time-outs alone would not wait for
        assert np.array_equal(engine.process(samples), open_engine(design, "sim").process(samples))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda board: b"", "no reply to PROCESS"),
        (lambda board: board.restart() or b"", "was reset in mid-run"),
        (lambda board: board.unplug() or b"", "lost the link"),
    ],
)
def test_a_board_that_fails_in_mid_run_is_a_link_fault(design, program, tmp_path, fault, message):
    def to_board(number, data):
        return fault(board) if number == 8 or (number > 8 and "no reply" in message) else data

    with FakeBoard(program, to_board) as board, pytest.raises(LinkError, match=message):
        hil(design, port=board.port, junit=tmp_path / "hil.xml", **QUICK | {"timeout_s": 0.05})
    assert message in ElementTree.parse(tmp_path / "hil.xml").find(".//error").get("message")


def test_the_wrong_baud_rate_and_an_echo_are_no_board(design, program):
    with (
        FakeBoard(program, to_host=lambda number, data: bytes(byte | 1 for byte in data)) as board,
        pytest.raises(LinkError, match=r"bytes but no valid reply.*baud rate"),
    ):
        open_engine(design, "board", port=board.port, timeout_s=0.02)
    with pytest.raises(LinkError, match="no valid reply to HELLO"):
        open_engine(design, "board", port="loop://", timeout_s=0.01)


def test_other_firmware_is_named(design, program, tmp_path):
    with FakeBoard(program) as board, pytest.raises(UserError, match=f"wrong design: the firmware has {design.hash}"):
        open_engine("paper-bank", "board", port=board.port)

    def newer(number, data):
        message = unframe(data.strip(b"\0"))
        return frame(message[:4] + b"\x09" + message[5:]) if message else data

    with FakeBoard(program, to_host=newer) as board, pytest.raises(UserError, match="does not speak protocol 1"):
        open_engine(design, "board", port=board.port)


def test_a_wrong_shift_is_a_mismatch_with_its_stage_and_band(design, tmp_path):
    def plant(files):
        shifts = "{\n    " + ", ".join(map(str, design.plan("gains").smoothing_shifts))
        wrong = "{\n    " + ", ".join(
            str(shift + (band == 2)) for band, shift in enumerate(design.plan("gains").smoothing_shifts)
        )
        assert shifts in files["unit_gains.c"]
        files["unit_gains.c"] = files["unit_gains.c"].replace(shifts, wrong)

    with FakeBoard(build_for_host(design, tmp_path, plant)) as board:
        result = hil(design, port=board.port, seconds=0.1, junit=tmp_path / "hil.xml")
    clean, found = (run.mismatch for run in result.runs)
    assert not result.passed and clean is None
    assert (found.stage, found.band, found.signal, found.call_frames) == ("gains", 2, "gain", 1)
    assert found.sample % design.bank.bands[2].decimation == 0
    assert "stage gains, band 2" in ElementTree.parse(tmp_path / "hil.xml").find(".//failure").get("message")


@pytest.mark.parametrize(
    ("budget", "cycles", "status"),
    [
        ("mips = 8.1", 64000, 0),
        pytest.param("mips = 7.9", 64000, 1, marks=pytest.mark.slow),
        ("clock_mhz = 16\nload_percent = 49", 64000, 1),
        pytest.param("mips = 100", 0, 1, marks=pytest.mark.slow),  # a counter that stands still proves nothing
    ],
)
def test_the_command_holds_the_budget_against_the_counter(barkforge, program, tmp_path, budget, cycles, status):
    bank = "".join(f"{key} = {value}\n" for key, value in SPEC["bank"].items())
    (tmp_path / "unit.toml").write_text(f'preset = "bank"\nname = "unit"\n[bank]\n{bank}[budget]\n{budget}\n')
    soundfile.write(tmp_path / "take <1>.wav", np.sin(np.arange(8000)) / 4, 8000)
    with FakeBoard(program, cycles=cycles) as board:
        arguments = ("unit.toml", "take <1>.wav", "--port", board.port, "--seconds", 0.25, "--junit", "hil.xml")
        result = json.loads(barkforge("hil", *arguments, "--json", status=status).stdout)
    assert (result["runs"][0]["frames"], result["runs"][0]["mismatch"]) == (4000, None)
    assert "resampled" in result["notes"][0]
    report = ElementTree.parse(tmp_path / "hil.xml")
    assert report.find(".//testcase[@name='take <1>.wav']") is not None
    assert len(report.findall(".//failure")) == status


def test_exit_statuses_of_a_bad_set_up(barkforge, tmp_path):
    assert "cannot open" in barkforge("hil", "bank", "--port", tmp_path / "unplugged", status=3).stderr
    assert "--port URL or --qemu" in barkforge("hil", "bank", status=2).stderr


def test_a_call_longer_than_the_firmware_takes_is_refused(design, program):
    with FakeBoard(program) as board, pytest.raises(UserError, match="-DHIL_MAX_FRAMES=300"):
        hil(design, port=board.port, frames=300)


@pytest.mark.parametrize("preset", ["paper-bank", "anc"])
def test_the_firmware_survives_any_bytes(preset, tmp_path):
    require("gcc")
    flags = ["-std=c99", "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
    flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    program = build_for_host(load(preset), tmp_path, compiler=["gcc"], flags=flags)
    rng = random.Random(6)
    stream, sequence = [frame(struct.pack("<BH", Command.HELLO, 0))], 0

    def request(command, payload=b""):
        nonlocal sequence
        sequence += 1
        return frame(struct.pack("<BH", command, sequence) + payload)

    for _ in range(3000):
        words = rng.choices([0, 1, 2, 31, 32, 33, 255, 256, 1024, 5000, 2**31, 2**32 - 1], k=rng.randrange(4))
        filler = rng.choice([0, 0, 0, 1, 8, 253, 254, 255, 496, 508, rng.randrange(500)])
        payload = struct.pack(f"<{len(words)}I", *words) + rng.choice([rng.randbytes(filler), b"\x01" * filler])
        command = rng.randrange(2, len(Command) + 3)
        stream += [rng.choice([rng.randbytes(rng.randrange(3000)), b"\xff" * 3000, b"", frame(b"\x03")])]
        stream += [frame(struct.pack("<BH", command, sequence + 1) + bytes(1100)), request(command, payload)]
        if command == Command.SET_STATE:  # which takes only states that an engine gave
            stream += [request(Command.RESET)]
    done = subprocess.run(program, input=b"".join(stream), capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    banner, *replies = filter(None, done.stdout.split(b"\0"))
    headers = [struct.unpack_from("<BHB", unframe(reply)) for reply in replies]
    assert b"self-test passed" in banner
    assert [number for _, number, _ in headers] == list(range(sequence + 1))
    assert all(command & REPLY for command, _, _ in headers)
    assert {status for _, _, status in headers} == {Status.DONE, Status.BAD_REQUEST}
