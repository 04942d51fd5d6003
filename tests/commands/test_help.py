import re
import shutil
import subprocess

import pytest
from conftest import TOP


def commands(psim):
    return re.findall(r"^  ([a-z]+) {2,}[A-Z]", psim("--help").stdout, re.M)


@pytest.mark.parametrize("topic", ["commands", "scenario", "summary", "limits"])
def test_the_reference_is_not_stale(psim, topic):
    fresh = psim("help", topic, "--format", "markdown").stdout
    assert (TOP / "docs" / f"{topic}.md").read_text() == fresh, "run `make reference`"


def test_every_command_explains_itself(psim):
    assert {"run", "init", "help"} <= set(commands(psim))
    for command in commands(psim):
        text = psim(command, "--help").stdout
        assert text.startswith(f"usage: psim {command}")
        assert text == psim("help", command).stdout


def test_the_version(psim):
    [version] = re.findall(r"AC_INIT\(\[psim\], \[(.*?)\]", (TOP / "configure.ac").read_text())
    assert psim("--version").stdout == f"psim {version}\n"


def test_help_lists_every_key_of_the_table(psim):
    keys = re.findall(r'\{"(\w+)", "(\w+)", VALUE_', (TOP / "sim/scenario/keys.c").read_text())
    assert len(keys) > 70
    parts = re.split(r"^\[(\w+).*\]\n-+$", psim("help", "scenario").stdout, flags=re.M)
    sections = dict(zip(parts[1::2], parts[2::2]))
    for section, key in keys:
        assert re.search(rf"^  {key}\s", sections[section], re.M), (section, key)


def test_help_on_one_section(psim):
    text = psim("help", "barrier").stdout
    assert "Value: duration | never. Default: `120s`." in text and "learning_rate" not in text
    assert text == psim("help", "barrier.timeout").stdout
    assert "stall_limit" in psim("help", "[run]").stdout
    assert "did you mean 'barrier'" in psim("help", "barier", status=2).stderr
    assert "markdown" in psim("help", "--format", "pdf", status=2).stderr


def test_the_examples_in_the_reference_are_valid(psim):
    page = psim("help", "scenario", "--format", "markdown").stdout
    scenario = psim.write("job.ini", page.split("```\n")[1])
    assert psim.summary(scenario)["outcome"] == "aborted"
    claims = re.findall(r"^\| `(\S+ = .*?)` \|", page, re.M)
    assert len(claims) >= 7
    summary = psim.summary(psim.write("claims.ini", "[expect]\n" + "\n".join(claims)), status=1)
    assert {claim.split()[0] for claim in claims} <= {e["key"] for e in summary["expectations"]}


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff")
def test_the_man_page_formats_without_a_warning(psim):
    done = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou"], capture_output=True,
                          text=True, input=psim("help", "all", "--format", "man").stdout)
    assert done.stderr == ""
    assert "--seed N" in done.stdout and "on_timeout" in done.stdout


def test_init_writes_a_scenario_that_passes_without_warnings(psim):
    assert psim("init", ranks=2).stdout.count("scenario.ini;") == 1
    assert (psim.folder / "scenario.ini").read_text() == psim("init", "-").stdout
    assert psim("scenario.ini").stderr == ""


def test_the_starter_does_what_its_comments_say(psim):
    text = psim("init", "-").stdout
    longer = psim.write("longer.ini", text.replace("for = 300ms", "for = 3s"))
    assert psim.summary(longer, status=1)["missing"] == ["trainer:2"]
    psim(psim.write("wire.ini", re.sub(r"^# (size|bandwidth)", r"\1", text, flags=re.M)))


def test_init_never_overwrites(psim):
    mine = psim.write("scenario.ini", "mine")
    assert "exists already" in psim("init", status=2).stderr
    assert mine.read_text() == "mine"
    assert "absent/a.ini: cannot create" in psim("init", "absent/a.ini", status=2).stderr
