"""`psim report`: the command, and the page as Chromium draws it."""
import base64
import json
import os
import re
import zlib

import h5py
import pytest
from browser import CHROMIUM, Browser
from conftest import TOP

TIMEOUT = TOP / "scenarios" / "barrier-timeout.ini"
ASYNC = "[train]\nmode = async\ncompute = exponential(10ms)\n[cluster]\ntrainers = 4\n"
CRASH = "[fault dead]\nkind = crash\nnode = trainer:{}\nat = step {}\n"


def record(psim, name, text, *options):
    psim(psim.write(f"{name}.ini", text), "-o", f"{name}.h5", *options, status=None)
    return f"{name}.h5"


def report(psim, *inputs):
    psim("report", *inputs, "-o", "page.html")
    return psim.folder / "page.html"


def data_of(page):
    [packed] = re.findall(r'id="data"[^>]*>([^<]*)<', page.read_text())
    return json.loads(zlib.decompress(base64.b64decode(packed)))


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    yield chromium
    [markup] = chromium.each("main", "e.innerHTML")
    assert not re.findall(r"NaN|undefined|Infinity|\[object|(?<!blob:)null", markup)
    assert chromium.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not chromium.errors
    assert len(chromium.requests) == 1, "the page itself, and nothing else"


def test_the_page_is_named_after_the_record_and_is_the_same_under_mpirun(psim):
    printed = psim(TIMEOUT).stdout
    assert psim("report", "barrier-timeout.h5", ranks=2).stdout == "wrote barrier-timeout.html\n"
    page = (psim.folder / "barrier-timeout.html").read_text()
    assert page == psim("report", "barrier-timeout.h5", "-o", "-").stdout
    [heading] = re.findall(r"^barrier timeout at .*", printed, re.M)
    assert heading in page, "the diagnosis can be read without a script"


def test_bad_inputs_are_all_named_and_nothing_is_written(psim):
    psim.write("run.json", psim(TIMEOUT, "--json").stdout)
    psim.write("cut.json", '{\n"arms": [')
    whole = (psim.folder / "barrier-timeout.h5").read_bytes()
    (psim.folder / "cut.h5").write_bytes(whole[:len(whole) // 2])
    earlier = psim.write("page.html", "earlier")
    errors = psim("report", "absent.h5", "run.json", "cut.json", "cut.h5", TIMEOUT,
                  "-o", earlier, status=2).stderr
    for name in "absent.h5:", "run.json:", "cut.json:2:", "cut.h5:", f"{TIMEOUT}:":
        assert name in errors
    assert "give its record" in errors
    assert earlier.read_text() == "earlier"


def test_the_output_destroys_nothing(psim):
    a, b = record(psim, "a", ""), record(psim, "b", "")
    before = (psim.folder / a).read_bytes()
    os.mkfifo(psim.folder / "pipe")
    assert "is an input" in psim("report", a, "-o", a, status=2).stderr
    assert "is a record" in psim("report", "-o", a, b, status=2).stderr
    assert "not a regular file" in psim("report", a, "-o", "pipe", status=2).stderr
    assert "absent/a.html: cannot" in psim("report", a, "-o", "absent/a.html", status=2).stderr
    assert (psim.folder / a).read_bytes() == before


def test_a_long_run_makes_a_small_page_that_keeps_its_extremes(psim):
    path = record(psim, "long", "[train]\nsteps = 20000\nbatch = 1\nlearning_rate = 0.1\n"
                  "compute = exponential(1ms)\n[record]\nevery = 5\n[data]\nrows = 99\n")
    page = report(psim, path)
    assert page.stat().st_size < 600_000
    losses = [point[2] for point in data_of(page)["runs"][0]["curve"]]
    with h5py.File(psim.folder / path) as file:
        every = file["snapshots/loss"][:]
    assert len(losses) < 1010 < len(every)
    assert [losses[0], losses[-1], min(losses), max(losses)] == pytest.approx(
        [every[0], every[-1], every.min(), every.max()])


@pytest.mark.parametrize("width, scheme", [(1160, "light"), (360, "dark")])
def test_a_timeout_opens_at_its_failure(psim, browser, width, scheme):
    psim(TIMEOUT)
    browser.open(report(psim, "barrier-timeout.h5"), width, scheme)
    assert browser.each("section", "e.id") == [
        "verdict", "timeline", "costs", "progress", "loss", "nodes", "scenario"]
    assert "waited 2s at the send barrier of step 40" in browser.texts("#verdict h2")[0]
    assert browser.texts("#timeline [aria-pressed=true]") == ["Failure"]
    assert {"trainer:2", "crashed: dead", "timed out"} <= set(browser.texts(".lanes .bad"))
    assert browser.texts(".source .bad code") == [
        "[fault dead]", "kind = crash", "node = trainer:2", "at = step 40"]
    assert browser.texts(".source .warn code") == ["timeout = 2s"]
    assert browser.each("#verdict a", "document.querySelector(e.hash).className") == ["bad"]


def test_a_job_that_completes_opens_at_what_cost_it_most(psim, browser):
    pause = "[fault {}]\nkind = pause\nnode = trainer:{}\nat = step {}\nfor = {}\n"
    text = pause.format("short", 0, 5, "1s") + pause.format("long", 1, 50, "9s")
    browser.open(report(psim, record(psim, "job", text)))
    assert browser.texts("#costs .what") == ["goodput", "[fault long]", "[fault short]"]
    assert browser.texts("#timeline [aria-pressed=true]") == ["Costliest incident"]
    assert "paused: long" in browser.texts(".lanes .bad")
    assert len(browser.texts("#progress .curve")) == 2


def test_a_record_without_the_optional_tables_draws(psim, browser):
    path = record(psim, "job", ASYNC)
    with h5py.File(psim.folder / path, "r+") as file:
        del file["goodput"], file["progress"]
    browser.open(report(psim, path))
    assert browser.texts("#timeline") and not browser.texts("#progress")


def test_the_lanes_can_be_read_and_moved(psim, browser):
    psim(TIMEOUT)
    browser.open(report(psim, "barrier-timeout.h5"))
    [down] = browser.each(".lanes .down", "e.getBoundingClientRect().toJSON()")
    x, y = down["x"] + down["width"] / 2, down["y"] + down["height"] / 2
    browser.mouse("Moved", x, y)
    assert browser.texts("#tip") == ["trainer:2 down in step 40\n2.01s, from 0.422s"]
    browser.mouse("Pressed", x, y, button="left", clickCount=1)
    browser.mouse("Moved", x + 100, y, button="left", buttons=1)
    browser.mouse("Released", x + 100, y, button="left", clickCount=1)
    assert browser.each(".lanes .down", "e.getBoundingClientRect().x") == [
        pytest.approx(down["x"] + 100, abs=1)]
    browser.press("Start")
    assert "step 1" in browser.texts(".lanes text") and not browser.texts(".alarm")
    browser.press("Whole run")
    assert len(browser.texts(".alarm")) == 1


def test_a_healthy_run_blames_nothing(psim, browser):
    browser.open(report(psim, record(psim, "async", ASYNC)))
    assert browser.texts(".badge") == ["completed", "passed"]
    assert not browser.texts(".bad, .warn")
    assert len(browser.texts("#loss .curve")) == 2
    bars = browser.each("#spread svg", "e.querySelectorAll('rect').length")
    assert min(bars) > 5


def test_the_culprit_among_ten_thousand_is_shown(psim, browser):
    page = report(psim, record(psim, "wide", "[cluster]\ntrainers = 10000\n[model]\nkind = none\n"
                               + CRASH.format(7777, 3)))
    assert page.stat().st_size < 200_000
    browser.open(page)
    assert "trainer:7777" in browser.texts(".lanes .bad")
    assert browser.each(".lanes .down", "e.getBBox().width")[0] > 100
    assert {"10,000 trainers", "trainer:7777"} <= set(browser.texts(".shares > span"))


def test_records_overlay_and_the_failed_one_comes_first(psim, browser):
    good = record(psim, "good", ASYNC)
    bad = record(psim, "bad", ASYNC, "--set", "expect.loss=< 0")
    browser.open(report(psim, good, bad), width=360)
    assert len(browser.texts("#loss .curve")) == 4
    assert browser.texts("#runs details td") == ["expect.loss", "–", "< 0"]
    assert browser.texts(".source .bad .remark") == ["did not hold"]
    browser.press("good.h5")
    assert browser.texts("#verdict .badge") == ["completed", "passed"]


def test_names_stay_text(psim, browser):
    name = "<b>a&amp;b"
    text = f"# </script><i>\n[barrier]\ntimeout = 1s\n{CRASH.format(1, 2)}"
    page = report(psim, record(psim, name, text), "--title", "</title><u>")
    assert name not in page.read_text()
    browser.open(page)
    assert not browser.texts("b, u, i:not(.swatch)")
    assert browser.texts("h1") == ["</title><u>"]
    assert browser.texts(".source code")[0] == "# </script><i>"
    assert name in browser.texts("#verdict a")[0]


@pytest.mark.parametrize("text, heading", [
    ("[node trainer:1]\nstart = never\n[barrier]\ntimeout = never\n", "Hang at"),
    ("[train]\nlearning_rate = 1000\n", "Diverged at"),
    ("[run]\ntime_limit = 0\n", "Stopped at"),
    ("[train]\nmode = allreduce\n" + CRASH.format(0, 1), "Barrier timeout at"),
    ("[checkpoint]\nevery = 20\n[fault f]\nkind = crash\nnode = server:0\nat = step 50\n"
     "restart_after = 1s\n", "Lost time: [fault f]"),
])
def test_every_ending_draws(psim, browser, text, heading):
    browser.open(report(psim, record(psim, "job", text)))
    assert browser.texts("#verdict h2")[0].startswith(heading)


def test_the_record_of_a_killed_run_draws(psim, browser):
    path = record(psim, "killed", "")
    with h5py.File(psim.folder / path, "r+") as file:
        del file.attrs["summary"]
    browser.open(report(psim, path))
    assert browser.texts(".badge") == ["unfinished"]
    assert len(browser.texts("#loss .curve")) == 2


def test_a_sweep_plots_its_intervals(psim, browser):
    results = psim("sweep", psim.write("job.ini", ASYNC), "--vary", "cluster.trainers=2,4,8",
                   "--vary", "train.mode=sync,async", "--seeds", 3, "--json").stdout
    browser.open(report(psim, psim.write("sweep.json", results)))
    assert len(browser.texts("tbody tr")) == 6
    assert browser.texts(".legend span") == ["train.mode = sync", "train.mode = async"]
    heights = browser.each("figure:first-child .interval", "e.getBBox().height")
    assert len(heights) == 6 and min(heights) > 0
    browser.press("train.mode")
    assert browser.texts(".legend span") == [f"cluster.trainers = {n}" for n in (2, 4, 8)]
