"""What the shipped scenarios claim beyond their own [expect]."""
import re

import pytest
from conftest import TOP

SCENARIOS = TOP / "scenarios"


def setting(path):
    """The scenario without its comments, its barrier and its expectations."""
    text = path.read_text().split("[expect]")[0]
    return re.sub(r"^(#|kind = (sound|paddle_)|wakeup).*\n", "", text, flags=re.MULTILINE)


def test_each_flaw_has_a_sound_twin_under_the_same_faults():
    twins = sorted((SCENARIOS / "paddle").glob("*.sound.ini"))
    assert len(twins) * 2 == len(list((SCENARIOS / "paddle").glob("*.ini"))) > 0
    for twin in twins:
        assert setting(twin) == setting(twin.with_name(twin.name.replace(".sound", "")))


@pytest.mark.parametrize("name, change", [
    ("06-hang-at-the-very-end", "train.batch=25"),
    ("12-nan-after-scaling-out", "cluster.trainers=1"),
])
def test_the_change_that_a_comment_suggests_cures_the_incident(psim, name, change):
    path = SCENARIOS / "incidents" / f"{name}.ini"
    assert change in path.read_text()
    assert psim.summary(path, "--set", change, status=1)["outcome"] == "completed"
