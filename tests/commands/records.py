"""What the tests of records share."""
import json

import h5py
import numpy as np

CRASH = """[train]
steps = 60
[barrier]
timeout = 2s
[fault dead]
kind = crash
node = trainer:2
at = step 40
[expect]
outcome = aborted
"""

CTR = """[model]
kind = ctr
hidden = 4
embedding = 3
[data]
synthetic = teacher
rows = 600
features = 2
slots = 2
[train]
steps = 12
learning_rate = 0.1
"""

ROLLBACK = """[checkpoint]
every = 4
[fault reboot]
kind = crash
node = server:0
at = step 7
restart_after = 1s
"""

SHORT = "[data]\nrows = 720\n"

# It runs until it is stopped.
ENDLESS = "[data]\nrows = 100\n[train]\nsteps = 100000000\n[record]\nevery = 20\n"


def read_whole(path):
    """Every attribute and dataset, by name. It fails on any that cannot be read."""
    contents = {}
    with h5py.File(path, "r") as record:
        contents.update(record.attrs)
        record.visititems(lambda name, item: contents.update(
            {name: item[...]} if isinstance(item, h5py.Dataset) else {}))
    return contents


def stored_summary(path):
    return json.loads(read_whole(path)["summary"])


def sparse_table(contents, snapshot):
    """Each row by its id, as of that snapshot."""
    generations = contents["snapshots/generation"]
    return {int(change["id"]): np.array(change["row"])
            for change in contents["snapshots/sparse/embedding"]
            if change["snapshot"] <= snapshot
            and generations[change["snapshot"]] == generations[snapshot]}


def count_snapshots(path):
    if not path.exists():
        return 0
    with h5py.File(path, "r") as record:
        return len(record["snapshots/update"])
