"""`build`: its files, its verdict, and its page in a browser."""

import base64
import io
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
from browser import opened, picture_widths, scrolls_sideways
from recordings import SMALL, SMALL_TOML, record

from barkforge.api import UserError, build, generate, open_engine, verify
from barkforge.validation.scenes.scene import aligned

MARKUP = '<img src=x onerror="document.title=1">&amp;.wav'
PLAY = """const [sound, done] = arguments;
    sound.ontimeupdate = () => sound.currentTime > 0 && done(sound.duration);
    sound.play().catch(error => done(String(error)));"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("été 1")
    scene = record(folder / MARKUP, seconds=2)
    spec = SMALL | {"budget": {"frames": 32, "mips": 50.0, "ram_bytes": 500}}
    return build(spec, folder / MARKUP, folder / "out", junit=folder / "junit.xml"), scene


def test_a_budget_that_is_exceeded_fails_and_the_figures_are_written(built):
    result, _ = built
    figures = json.loads(result.page.with_suffix(".json").read_text(), parse_constant=pytest.fail)
    assert figures["verification"]["passed"] and not figures["passed"] and not result.passed
    assert {row["key"]: row["passed"] for row in figures["budget"]} == {"mips": True, "ram_bytes": False}
    assert figures["cost"]["frames"] == 32 and {"analysis", "synthesis"} <= figures["cost"]["stages"].keys()
    assert figures["hash"] in (result.page.parent / "small.h").read_text()
    for study in figures["studies"]:
        fixed = {level["level_dbfs"]: level["fixed_db"] for level in study["levels"]}
        assert (min(fixed), max(fixed)) == (-60, 0)
        assert fixed[-45] - fixed[-60] == pytest.approx(15, abs=1.5), "rounding noise does not follow the level"
    failed = ElementTree.parse(result.page.parent.parent / "junit.xml").findall(".//testcase[failure]")
    assert [case.get("name") for case in failed] == ["ram_bytes"]
    assert generate(result.page.with_name("small.design.json"), result.page.parent, check=True).passed


def test_the_page_holds_the_input_and_the_output_of_the_c(built):
    result, scene = built
    sounds = re.findall(r"data:audio/flac;base64,([^\"]+)", result.page.read_text(encoding="utf-8"))
    before, after = (soundfile.read(io.BytesIO(base64.b64decode(sound)), dtype="int16")[0] for sound in sounds)
    assert np.abs(before - scene.samples[:, 0]).max() <= 1
    assert np.abs(after - aligned(open_engine(SMALL, "c"), scene.samples)[:, 0]).max() <= 1


@pytest.mark.slow
def test_the_page_in_a_browser(built, tmp_path):
    result, _ = built
    (tmp_path / "alone.html").write_bytes(result.page.read_bytes())
    with opened(tmp_path / "alone.html") as browser:
        browser.set_window_size(1200, 800)
        sections = browser.find_elements("tag name", "section")
        assert [section.get_attribute("id") for section in sections[:2]] == ["verdict", "answers"]
        assert "Not passed" in sections[0].text and "OVER BUDGET in ram_bytes" in sections[0].text
        answers = [each.text for each in sections[1].find_elements("tag name", "strong")]
        assert answers == ["No limit is set", "Nothing that counts", "No"]
        assert sections[1].rect["y"] + sections[1].rect["height"] < 700, "on the first screen"
        (over,) = sections[1].find_elements("class name", "over")
        assert f"{result.report.cost.ram_bytes:,} bytes" in over.text and "at most 500" in over.text
        assert re.findall(r"\n(\w+)\n\d+ instr", browser.find_element("id", "chain").text) == [
            "analysis",
            "gains",
            "synthesis",
        ]
        (digest,) = result.report.verification.inputs[0].sha256.values()
        assert f"0: microphone {digest}" in browser.find_element("id", "inputs").text
        assert MARKUP in browser.find_element("id", "float").text
        assert browser.title == "small: barkforge report"
        widths = picture_widths(browser)
        assert len(widths) == 3 and min(widths) > 1000
        assert [browser.execute_async_script(PLAY, each) for each in browser.find_elements("tag name", "audio")] == [
            2,
            2,
        ]
        for link in browser.find_elements("css selector", "nav a"):
            assert browser.find_element("id", link.get_attribute("hash")[1:]).is_displayed()
        by_band = browser.find_element("css selector", "#signals details")
        by_band.find_element("tag name", "summary").click()
        last = result.report.verification.stage_outputs[0].bands[-1]
        assert f"3 int16_t Q1.14 32768 proven {last.peak} {last.headroom_db:.1f} 0 {last.sqnr_db:.1f}" in by_band.text
        assert not scrolls_sideways(browser, 1200) and not scrolls_sideways(browser, 390)


def test_the_counts_of_saturations_agree_with_each_other_and_with_the_c(tmp_path):
    scenes = [record(tmp_path / f"{seed}.wav", level_dbfs=-6, seed=seed) for seed in range(2)]
    spec = SMALL | {"precision": {"headroom_bits": 0}}
    result = verify(spec, tmp_path, target="portable", jobs=1)
    counted = 0
    for scene in scenes:
        with open_engine(spec, "c") as engine:
            engine.process(scene.samples)
            counted += engine.telemetry()["saturations"]
    assert counted == sum(stage.saturations for outcome in result.inputs for stage in outcome.stages) > 0
    assert counted == sum(row.saturations for row in result.stage_outputs)


def test_the_portable_target_says_what_it_left_out(barkforge, tmp_path):
    (tmp_path / "small.toml").write_text(f"{SMALL_TOML}[budget]\nlatency_ms = 10\nmips = 1000\n")
    done = barkforge("build", "small.toml", "--target", "portable", status=1)
    for words in ("synthetic", "NOT COMPARED", "Cost: NOT MEASURED", "mips could not be measured"):
        assert words in done.stdout
    page = (tmp_path / "out/small/report.html").read_text(encoding="utf-8")
    assert "every input is synthetic" in page and "NOT COMPARED" in page


def test_nothing_is_written_after_bad_input_and_nothing_of_the_users_is_lost(tmp_path):
    (tmp_path / "junk.wav").write_text("no audio")
    with pytest.raises(UserError, match=r"junk\.wav"):
        build(SMALL, tmp_path / "junk.wav", tmp_path / "out")
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(UserError, match="will not replace"):
        build(SMALL, out=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["junk.wav", "report.html"]


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["anc", "bss", "wavelet-ica"])
def test_every_pipeline_builds_and_builds_again(preset, tmp_path):
    (tmp_path / "report.json").write_text('{"generator": "barkforge"}')
    result = build(preset, out=tmp_path, emulated_seconds=1)
    assert result.passed, result.report.verdict
    assert len(result.report.studies[0].fixed_curve) >= 10
    with opened(result.page) as browser:
        assert len(picture_widths(browser)) == 3 and min(picture_widths(browser)) > 1000
        state = browser.find_element("id", "state")
        assert "type's range" not in state.text
        state.find_element("tag name", "summary").click()
        assert "type's range" in state.text and "tested" in state.text
