"""`psim check`, and the shells' completion."""
import shutil
import subprocess

import pytest


def test_check_runs_nothing(psim):
    psim.write("long.ini", "[model]\nkind = none\n[train]\nsteps = 1e9\n")
    assert psim("check", "long.ini").stdout.split() == ["valid", "long.ini"]
    assert not list(psim.folder.glob("*.h5"))


def test_check_goes_on_past_a_refusal_and_reads_the_data(psim):
    psim.write("jobs/a.ini", "[train]\nstepz = 1\n")
    psim.write("jobs/b.ini", "[data]\nfile = rows.csv\n")
    psim.write("jobs/c.ini", "")
    done = psim("check", "jobs", status=2)
    assert "a.ini:2" in done.stderr and "rows.csv" in done.stderr
    assert "valid    jobs/c.ini" in done.stdout


@pytest.mark.parametrize("words, wanted", [
    (["wh"], "why"), (["sweep", "--va"], "--vary"),
    (["run", "--set", "barrier.fin"], "barrier.finished=")])
def test_bash_completes(psim, words, wanted):
    script = psim("help", "bash").stdout + """
        COMP_WORDS=(psim "$@") COMP_CWORD=$#
        read -r _ _ function _ < <(complete -p psim | sed 's/.*-F/a b/')
        $function psim "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}" 2>/dev/null
        echo "${COMPREPLY[@]}" """
    done = subprocess.run(["bash", "-c", script, "bash", *words], capture_output=True, text=True,
                          cwd=psim.folder)
    assert done.stdout.split() == [wanted]


@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
def test_zsh_accepts_its_completion(psim):
    script = psim("help", "zsh").stdout
    assert script.startswith("#compdef psim") and "--vary" in script
    subprocess.run(["zsh", "-n"], input=script, text=True, check=True)
