"""psim test"""
import os
from xml.etree import ElementTree

import pytest

GOOD = "[model]\nkind = none\n"
CRASH = GOOD + "[barrier]\ntimeout = 2s\n[fault f]\nkind = crash\nnode = trainer:2\nat = step 4\n"
TYPO = "[barrier]\ntimeot = 2s\n"


def verdicts(output):
    return [line.split()[:2] for line in output.splitlines()[:-1] if not line.startswith(" ")]


def test_a_folder_is_searched_in_order_and_nothing_is_written(psim):
    for name in "s/b.ini", "s/a/deep.INI", "s/a.ini", "other.cfg":
        psim.write(name, GOOD)
    for name in "s/notes.txt", "s/.hidden.ini", "s/.git/config.ini":
        psim.write(name, TYPO)
    (psim.folder / "s/a/loop").symlink_to("..")
    before = sorted(os.walk(psim.folder))
    output = psim("test", "s/", "other.cfg").stdout
    assert verdicts(output) == [
        ["passed", name] for name in ("s/a/deep.INI", "s/a.ini", "s/b.ini", "other.cfg")]
    assert output.endswith("\n4 passed, 0 failed\n")
    assert sorted(os.walk(psim.folder)) == before


def test_a_failure_says_why_and_how_to_replay_it(psim):
    psim.write("crash.ini", CRASH)
    psim.write("good.ini", GOOD)
    output = psim("test", ".", "--seed", 7, status=1).stdout
    assert verdicts(output) == [["FAILED", "./crash.ini"], ["passed", "./good.ini"]]
    assert "outcome = completed, found aborted" in output
    assert "trainer:2 crashed" in output
    assert "psim ./crash.ini --seed 7" in output
    assert output.endswith("\n1 passed, 1 failed\n")


@pytest.mark.parametrize("path, cause", [
    ("typo.ini", "typo.ini:2:"), ("absent.ini", "No such file"), ("empty", "no scenario"),
    ("links", "links/broken.ini"), ("", "empty")])
def test_what_cannot_run_is_never_a_pass(psim, path, cause):
    psim.write("good.ini", GOOD)
    psim.write("typo.ini", TYPO)
    psim.write("empty/notes.txt", "")
    psim.write("links/notes.txt", "")
    (psim.folder / "links/broken.ini").symlink_to("gone.ini")
    output = psim("test", path, "good.ini", status=2).stdout
    assert output.startswith("REFUSED") and cause in output
    assert output.endswith("\n1 passed, 1 failed\n")


def test_junit_and_json_keep_any_name_as_text(psim):
    odd = "<a href=\"x\">&amp; é\t\n\x01\uffff]]>.ini"
    psim.write(f"s/{odd}", CRASH)
    psim.write("s/good.ini", GOOD + "[train]\nk_steps = 5\n")
    psim.write("s/typo\udcff.ini", TYPO)
    report = psim.summary("test", "s", "--junit", "out.xml", status=2)
    assert (report["passed"], report["failed"]) == (1, 2)
    assert [each["status"] for each in report["scenarios"]] == ["failed", "passed", "refused"]
    assert report["scenarios"][0]["scenario"] == f"s/{odd}"

    [suite] = ElementTree.parse(psim.folder / "out.xml").getroot()
    assert [suite.get(count) for count in ("tests", "failures", "errors")] == ["3", "1", "1"]
    failed, passed, refused = suite
    assert failed.get("name") == "s/" + odd.replace("\x01\uffff", "??")
    assert failed.find("failure").get("message") == "outcome = completed, found aborted"
    assert [child.tag for child in passed] == ["system-err"] and "k_steps" in passed[0].text
    assert "timeout" in refused.find("error").text


def test_the_report_replaces_only_a_report(psim):
    kept = {psim.write("empty.ini", ""): "", psim.write("rows.csv", "1,2\n"): "1,2\n"}
    for path, text in kept.items():
        psim("test", "empty.ini", "--junit", path, status=2)
        assert path.read_text() == text
    for _ in range(2):
        psim("test", "empty.ini", "--junit", "out.xml")
    assert "No such file" in psim("test", "empty.ini", "--junit", "no/out.xml", status=2).stderr
    assert "No space" in psim("test", "empty.ini", "--junit", "/dev/full", status=3).stderr


def test_the_output_is_the_same_on_any_number_of_ranks(psim):
    for number, text in enumerate([GOOD, CRASH, TYPO, GOOD, GOOD, CRASH, GOOD]):
        psim.write(f"{number}.ini", text)
    assert psim("test", ".", ranks=3, status=2).stdout == psim("test", ".", status=2).stdout
