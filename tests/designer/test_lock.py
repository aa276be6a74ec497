"""The hash covers whatever changes a bit, and a lock file never stands for a spec that it was not made from."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from barkforge.api import UserError, generate, load, open_engine
from barkforge.designer.lock import lock_text
from barkforge.designer.spec.file import preset_names

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored" / "1"
SPEC = {"preset": "anc", "name": "cabin", "bank": {"bands": 3, "taps": 32}, "anc": {"tail_ms": 64}}

EACH_CONSTANT = """
import sys
from barkforge.api import load
from barkforge.core.language import functions
from barkforge.designer.spec.file import preset_names

for stage in {stage for name in preset_names() if "wavelet" not in name for stage in load(name).spec.stages.values()}:
    before = functions.fingerprint(stage.functions.values())
    for name, value in functions.constants_of(stage.functions.values()).items():
        homes = [vars(module) for key, module in sys.modules.items() if key.startswith("barkforge")]
        homes = [names for names in homes if type(names.get(name)) is int and names[name] == value]
        for changed in (value + 1, value):
            for names in homes:
                names[name] = changed
            for each in functions.reachable(stage.functions.values()):
                del each.globals
            assert (functions.fingerprint(stage.functions.values()) == before) == (changed == value), name
        print(name)
"""


@pytest.mark.slow
def test_every_constant_of_every_stage_is_in_its_rule():
    done = subprocess.run([sys.executable, "-c", EACH_CONSTANT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.split()) > 30


@pytest.mark.parametrize(
    ("file", "old", "new", "moved"),
    [
        ("simulator/stages/gains/fixed.py", "(1 << shift) - 1", "(1 << shift) - 2", {"paper-bank"}),
        ("designer/stages/bypass.py", "FADE_SHIFT = 6", "FADE_SHIFT = 5", {"paper-anc"}),
        ("core/language/vocabulary.py", "22713", "22714", {"paper-bank", "paper-anc", "wavelet-ica"}),
        ("designer/wavelet/design.py", "SCORE_ENTRIES = 256", "SCORE_ENTRIES = 128", {"wavelet-ica"}),
        ("simulator/stages/gains/fixed.py", "# Each move", "# Every move", set()),
    ],
)
def test_an_edit_of_barkforge_changes_the_hash_of_the_designs_that_use_it(tmp_path, file, old, new, moved):
    for folder in ("api", "core", "designer", "simulator"):
        shutil.copytree(ROOT / folder, tmp_path / "barkforge" / folder)
    path = tmp_path / "barkforge" / file
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")
    presets = ["paper-bank", "paper-anc", "wavelet-ica"]
    program = f"from barkforge.api import load; print(*(load(name).hash for name in {presets}))"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert {name for name, after in zip(presets, done.stdout.split(), strict=True) if after != load(name).hash} == moved


@pytest.mark.parametrize("preset", [name for name in preset_names() if "anc" in name])
def test_the_lock_file_lists_the_rules_constants(preset):
    assert json.loads(lock_text(load(preset)))["constants"]["anc"]["OCTAVE"] == 65536


def test_an_edited_tail_is_refused_and_never_up_to_date(tmp_path):
    generate(SPEC, tmp_path)
    lock = tmp_path / "cabin.design.json"
    lock.write_text(lock.read_text().replace('"tail_ms": 64.0', '"tail_ms": 256.0'))
    for source, check in ((SPEC | {"anc": {"tail_ms": 256}}, True), (SPEC, False), (lock, False)):
        with pytest.raises(UserError, match="it was edited"):
            generate(source, tmp_path, check=check)


def test_an_edited_tail_in_format_1_is_refused(tmp_path):
    text = (STORED / "aec.design.json").read_text().replace('"tail_ms": 8.0', '"tail_ms": 256.0')
    (tmp_path / "aec.design.json").write_text(text)
    with pytest.raises(UserError, match="its spec does not match its tables"):
        load(tmp_path / "aec.design.json")


def test_an_older_rule_moves_on_and_the_command_says_so(barkforge, tmp_path):
    done = barkforge("design", STORED / "aec.design.json")
    assert f"the hash was daf1f4bd0be5ade2 and is now {load(STORED / 'aec.design.json').hash}" in done.stderr
    (tmp_path / "now.design.json").write_text(lock_text(load(STORED / "aec.design.json")))
    assert not barkforge("design", "now.design.json").stderr


@pytest.mark.parametrize("name", ["aec", "bss"])
def test_the_releases_spec_beside_its_lock_file_keeps_its_bank_and_its_weights(tmp_path, name):
    shutil.copy(STORED / f"{name}.design.json", tmp_path)
    stored = load(STORED / f"{name}.design.json")
    for _ in ("from format 1", "from format 2"):
        design = load(STORED / f"{name}.toml", frozen_in=tmp_path)
        assert design.bank == stored.bank and design.spec.chain == stored.spec.chain
        open_engine(design, "sim").restore((STORED / f"{name}.weights").read_bytes())
        (tmp_path / f"{name}.design.json").write_text(lock_text(design))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('preset = "bank"\n[bank]\nmax_gain_db = 6', 'preset = "bank"\n[gains]\nmax_gain_db = 6'),
        (
            'preset = "anc"\n[anc]\nsuppress_db = 20\ncomfort_noise_db = -9',
            'preset = "anc"\nchain = ["anc", "suppress"]\n[suppress]\ndepth_db = 20\ncomfort_noise_db = -9',
        ),
        ('preset = "anc"\n[anc]\nsuppress_db = 0\ncomfort_noise_db = -3', 'preset = "anc"'),
    ],
)
def test_keys_that_moved_are_carried_over(old, new):
    assert load(tomllib.loads(old)).spec == load(tomllib.loads(new)).spec


def test_no_suppression_still_keeps_aec_linear():
    assert "suppress" not in load({"preset": "aec", "anc": {"suppress_db": 0}}).spec.chain
