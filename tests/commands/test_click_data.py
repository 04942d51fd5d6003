"""Click data in each of its formats, against rows that Python parses and a loss from NumPy."""
import csv
import ctypes
import ctypes.util
import gzip
import random

import h5py
import numpy as np
import pytest

XXHASH = ctypes.CDLL(ctypes.util.find_library("xxhash"))
XXHASH.XXH3_64bits_withSeed.restype = ctypes.c_uint64
XXHASH.XXH3_64bits_withSeed.argtypes = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64


# Each parser gives a row as (label, features, {slot: [(id, weight)]}).

def table_row(cells, label, slots):
    ids = {slot: [(XXHASH.XXH3_64bits_withSeed(cells[c].encode(), len(cells[c]), slot), 1)]
           for slot, c in enumerate(slots) if cells[c]}
    features = [float(cell or 0) for c, cell in enumerate(cells) if c != label and c not in slots]
    return int(cells[label]), features, ids


def grouped(triples):
    slots = {}
    for slot, number, weight in triples:
        slots.setdefault(int(slot), []).append((int(number), float(weight)))
    return slots


def criteo(text):
    return [table_row(line.split("\t"), 0, range(14, 40)) for line in text.splitlines()]


def avazu(text):
    return [table_row(cells, 1, [0, *range(5, 14)]) for cells in csv.reader(text.splitlines()[1:])]


def libffm(text):
    return [(int(words[0]), [], grouped(word.split(":") for word in words[1:]))
            for words in map(str.split, text.splitlines())]


def pairs(text):
    return [[word.split(":") for word in line.split()] for line in text.splitlines()]


def id_slot(text):
    return [(int(row[0][0]), [], grouped((slot, number, 1) for number, slot in row[1:]))
            for row in pairs(text)]


def named_slots(text):
    return [(int(row[0][1]), [float(v) for _, v in row[1:14]],
             grouped((slot, number, 1) for slot, number in row[14:])) for row in pairs(text)]


def weighted(text):
    return [(int(row[-1][1]), [], grouped(zip([0] * len(row),
                                              (v for name, v in row if name == "feat_idx"),
                                              (v for name, v in row if name == "feat_value"))))
            for row in pairs(text)]


def multislot(text):
    rows = []
    for words in map(str.split, text.splitlines()):
        groups = []
        while words:
            groups.append(words[1:1 + int(words[0])])
            words = words[1 + int(words[0]):]
        rows.append((int(groups[-1][0]), [*map(float, groups[0])],
                     grouped((s, n, 1) for s, group in enumerate(groups[1:-1]) for n in group)))
    return rows


def ctr(psim, file, *keys, **options):
    psim.write("s.ini", f"[model]\nkind = ctr\n[cluster]\ntrainers = 1\n[data]\nfile = {file}\n"
               + "\n".join(keys))
    if options:
        return psim("s.ini", "-o", "none", **options)
    return psim.summary("s.ini", "-o", "r.h5")


def forward(record, snapshot, rows):
    """The inputs, the hidden layer and the logits."""
    table = record["snapshots/sparse/embedding"][:]
    embedding = {int(entry["id"]): entry["row"].astype(float) for entry in table}
    w1, b1, w2, b2 = (record["snapshots/parameters"][name][snapshot].astype(float)
                      for name in ("weight1", "bias1", "weight2", "bias2"))
    slots = sorted({slot for row in rows for slot in row[2]})
    inputs = np.array([np.concatenate([features, *(
        sum((embedding[n] * weight for n, weight in ids.get(slot, [])), np.zeros(8))
        for slot in slots)]) for _, features, ids in rows])
    hidden = np.maximum(inputs @ w1 + b1.ravel(), 0)
    return inputs, hidden, hidden @ w2.ravel() + b2.item()


def check_counts_and_first_loss(psim, path, rows):
    """At a rate of 0, the record keeps every embedding as it began."""
    summary = ctr(psim, path, "[train]", "learning_rate = 0")
    data = summary["data"]
    assert (data["rows"], data["features"], data["slots"]) == (
        len(rows), len(rows[0][1]), len({slot for row in rows for slot in row[2]}))
    with h5py.File(psim.folder / "r.h5") as record:
        logits = forward(record, 0, rows)[2]
    labels = np.array([row[0] for row in rows])
    loss = np.mean(np.logaddexp(0, logits) - labels * logits)
    assert summary["convergence"]["first_loss"] == pytest.approx(loss, rel=1e-5)
    return data


@pytest.mark.parametrize("name, parse", [
    ("criteo_raw_part-0", criteo), ("avazu_sample.txt", avazu), ("libffm_small_train.txt", libffm),
    ("paddlerec_slot_dnn_demo_10", id_slot), ("paddlerec_criteo_slots.txt", named_slots),
    ("paddlerec_lr_feat_idx.txt", weighted)])
def test_public_click_data_trains_with_no_key(psim, public_data, name, parse):
    path = public_data / "ctr" / name
    check_counts_and_first_loss(psim, path, parse(path.read_text()))
    assert ctr(psim, path)["outcome"] == "completed"


GAPS = "0\t3\t\tab12cd34\t\t\n1\t\t7\t0f0f0f0f\tdeadbe01\t77aa77aa\n0\t5\t2\tab12cd34\tdeadbe02\t\n"
MULTISLOT = "2 0.1 0.7 1 5031 2 88123 7 1 0\n2 0.4 2 1 7719 1 40077 1 1\n2 1 0.3 1 5031 1 612 1 0\n"
ID_SLOT = "0:1 9000000011:2 8000021:3\n1:1 9000000012:2 8000022:3 8000023:3\n0:1 9000000011:2\n"
LIBFFM = "1 0:12:0.5 1:407:0.25\n0 1:311:2 0:15:0.5 1:12:1\n"
WEIGHTED = ("feat_idx:1 feat_idx:70 feat_value:0.5 feat_value:1.0 label:0\n"
            "feat_idx:70 feat_idx:9 feat_value:2e-02 feat_value:3.0 label:1\n")
HEX = "click,site,banner\n0,a1b2c3d4,15001\n1,0c0ffee0,20417\n0,a1b2c3d4,15001\n"
SAMPLES = {
    "multislot": (MULTISLOT, multislot), "id_slot": (ID_SLOT, id_slot), "libffm": (LIBFFM, libffm),
    "slots": (WEIGHTED, weighted),
    "csv": (GAPS, lambda text: [table_row(line.split("\t"), 0, [3, 4, 5])
                                for line in text.splitlines()])}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_is_told_and_read(psim, name):
    text, parse = SAMPLES[name]
    data = check_counts_and_first_loss(psim, psim.write("rows", text), parse(text))
    assert data["format"] == name


@pytest.mark.parametrize("name", SAMPLES)
def test_saving_or_splitting_a_file_changes_nothing(psim, name):
    text = SAMPLES[name][0]
    expected = ctr(psim, psim.write("rows", text))["digest"]
    for saved in (text.replace("\n", "\r\n").encode("utf-16"), text.upper().encode(),
                  ("# 2 rows, or 3\n" + text.replace("\n", "\n\n# 1 2 3\n")).encode(),
                  text.replace(".", ",").encode(), gzip.compress(text.encode()) + bytes(512)):
        (psim.folder / "rows").write_bytes(saved)
        assert ctr(psim, "rows")["digest"] == expected, saved
    first, rest = text.split("\n", 1)
    for part, content in {"part-2": first, "part-3": "", "part-10": rest, "_SUCCESS": "done",
                          ".part-2.crc": "\0"}.items():
        psim.write(f"[day 1]/{part}", content)
    for path in "[day 1]", "[day 1]/part-*":
        summary = ctr(psim, f'"{path}"')
        assert (summary["digest"], summary["data"]["files"]) == (expected, 3)


def test_a_weight_scales_its_embeddings_gradient(psim):
    rows = libffm(LIBFFM)
    ctr(psim, psim.write("rows", LIBFFM), "[train]", "learning_rate = 0")
    with h5py.File(psim.folder / "r.h5") as record:
        before = {int(e["id"]): e["row"] for e in record["snapshots/sparse/embedding"][:]}
        _, hidden, logits = forward(record, 0, rows)
        w1, w2 = (record["snapshots/parameters"][name][0] for name in ("weight1", "weight2"))
    errors = (1 / (1 + np.exp(-logits)) - [row[0] for row in rows]) / len(rows)
    slopes = ((errors[:, None] * w2.ravel() * (hidden > 0)) @ w1.T).reshape(len(rows), 2, 8)
    for slope, (_, _, ids) in zip(slopes, rows):
        for slot in ids:
            for number, weight in ids[slot]:
                before[number] = before[number] - weight * slope[slot]
    ctr(psim, "rows", "[train]", "learning_rate = 1")
    with h5py.File(psim.folder / "r.h5") as record:
        after = {int(e["id"]): e["row"] for e in record["snapshots/sparse/embedding"][:]}
    assert after.keys() == before.keys()
    for number in before:
        assert after[number] == pytest.approx(before[number], abs=1e-6)


def test_the_summary_says_which_columns_are_ids_and_what_was_empty(psim):
    data = ctr(psim, psim.write("rows", GAPS))["data"]
    assert data["slot_columns"] == ["4", "5", "6"]
    assert (data["empty_values"], data["empty_ids"]) == (2, 3)
    assert "ids in column 4, 5, 6; 2 empty counts read as 0, and 3 empty ids" in data["description"]


@pytest.mark.parametrize("text, key, features, slots", [
    (HEX, "", 1, 1), (HEX, "slots_from = banner", 0, 2), (HEX, "slots_from = 2..3", 0, 2),
    ("y,C1,C2,C3\n0,1,2,3\n1,4,5,6\n0,4,5,7\n", "slots_from = C1..C2", 1, 2),
    ("0,12345678\n1,1e345678\n0,87654321\n", "", 0, 1),
    ("1 0 2 7 9 1 55\n1 1 2 3 4 2 56 57\n", "", 0, 2),
    ("1 0 2 7 9 1 55\n1 1 2 3 4 2 56 57\n", "features_from = 2", 2, 1),
    ("1 0 1 7 1 1\n1 1 1 8 1 0\n", "label = 3", 0, 2),
    ("1 0.5 1 0\n1 0.7 1 1\n", "format = csv", 3, 0),
    ("label:1 D1:0.1 D2:0.4 S3:60\nlabel:0 S3:61 D2:0.2 D1:0.3\n", "", 2, 1),
    ("1 user:7 item:9\n0 user:8 item:9\n", "", 0, 2),
    ("0:1 5:1 6:0\n0:0 5:0 6:1\n", "label = 0", 0, 2),
])
def test_a_key_settles_what_a_file_cannot(psim, text, key, features, slots):
    data = ctr(psim, psim.write("rows", text), key)["data"]
    assert (data["features"], data["slots"]) == (features, slots)


def test_large_whole_numbers_among_ids_are_doubted(psim):
    assert "set [data] slots_from = banner" in ctr(psim, psim.write("rows", HEX), status=0).stderr


def test_multislot_is_no_table_for_any_model(psim):
    psim.write("rows", "2 0.1 0.7 1 5031 1 88123 1 0\n2 0.4 0.2 1 7719 1 40077 1 1\n" * 2)
    psim.write("s.ini", "[data]\nfile = rows\n[model]\nkind = logistic")
    assert "4 rows, 2 features, 2 slots (not used)" in psim("s.ini", "-o", "none").stdout


@pytest.mark.parametrize("text, reordered", [
    (HEX, "banner,click,site\n15001,0,a1b2c3d4\n20417,1,0c0ffee0\n15001,0,a1b2c3d4\n"),
    ("label:1 a:0.1 b:0.4 s:60\nlabel:0 a:0.3 b:0.2 s:61\n",
     "s:60 b:0.4 a:0.1 label:1\nb:0.2 label:0 s:61 a:0.3\n"),
    *((text, text) for text, _ in SAMPLES.values())])
def test_a_test_file_is_read_like_the_training_file(psim, text, reordered):
    psim.write("test", reordered)
    summary = ctr(psim, psim.write("rows", text), "test_file = test")
    assert summary["test_loss"] == summary["loss"]


@pytest.mark.parametrize("text, message", [
    (MULTISLOT + "2 0.1 0.2 1 5 3 1 0\n", "rows:4: column 9: the line ends 1 value short"),
    (MULTISLOT + "2 0.1 0.2 1 5 1 0\n", "rows:4: the row has 3 groups, but the first has 4"),
    ("1 0 1 7 1 1\n1 1 1 8 1 0\n", "group 1 or 3 could be the label"),
    ("1 5031 1 88123\n1 7719 1 40077\n", "no group looks like a label"),
    (LIBFFM + "1 0:12:0.5 1:407\n", "rows:3: column 3: '1:407' is not a field:index:value"),
    (ID_SLOT + "77:2 78:3\n", "rows:4: the label '1' is missing"),
    (WEIGHTED + "feat_idx:1 feat_idx:2 feat_value:0.5 label:0\n", "rows:3: the row has fewer wei"),
    (GAPS + "1\t2\t3\tab12cd34\n", "rows:4: column 5: the value is missing: the row has 4 of 6"),
    (GAPS + "1\tx\t3\tab12cd34\t\t\n", "if the column (2) holds ids, name it in [data] slots_from"),
])
def test_faulty_click_data_is_refused_with_place_and_cause(psim, text, message):
    assert message in ctr(psim, psim.write("rows", text), status=2).stderr


def test_a_fault_in_a_part_names_that_part(psim):
    psim.write("parts/a", HEX)
    psim.write("parts/b", HEX + "2,3\n")
    assert "parts/b:5: column 3" in ctr(psim, "parts", status=2).stderr
    assert "no file has or matches" in ctr(psim, "parts/c*", status=2).stderr


def sparse_rows(count, features):
    draw = random.Random(1)
    return [(r % 2, {c: draw.randint(1, 9) / 8 for c in sorted(draw.sample(range(features), 4))})
            for r in range(count)] + [(0, {}), (1, {features - 1: 1})]


def write_libsvm(psim, rows):
    psim.write("rows", "".join(
        f"{y} " + " ".join(f"{c + 1}:{v}" for c, v in row.items()) + "\n" for y, row in rows))


@pytest.mark.parametrize("kind", ["logistic", "mlp"])
def test_sparse_rows_give_the_bits_of_the_same_rows_as_a_table(psim, kind):
    rows = sparse_rows(40, 1100)
    psim.write("s.ini", f"[data]\nfile = rows\n[model]\nkind = {kind}\nl2 = 0.01\n"
                        "[train]\nbatch = 4\nsteps = 9")
    write_libsvm(psim, rows)
    sparse = psim.summary("s.ini", "-o", "none")
    psim.write("rows", "".join(
        "".join(f"{row.get(c, 0)}," for c in range(1100)) + f"{y}\n" for y, row in rows))
    dense = psim.summary("s.ini", "-o", "none")
    assert (sparse["digest"], sparse["loss"]) == (dense["digest"], dense["loss"])


def test_rows_that_would_fill_400_gigabytes_with_zeros_train(psim):
    write_libsvm(psim, sparse_rows(50000, 2000000))
    psim.write("s.ini", "[data]\nfile = rows\n[model]\nkind = logistic\n[train]\nsteps = 2")
    summary = psim.summary("s.ini", "-o", "none")
    assert summary["data"]["features"] == 2000000 and summary["loss"] < np.log(2)


def test_a_second_group_of_zeros_and_ones_is_mentioned(psim):
    errors = ctr(psim, psim.write("rows", "1 0 1 1 1 700\n1 1 1 0 1 800\n"), status=0).stderr
    assert "group 1 is taken as the label, though 2 also holds 0 and 1" in errors


def test_a_rare_slot_that_only_the_test_file_has_is_left_out(psim):
    psim.write("test", LIBFFM.replace("\n", " 9:1:1\n"))
    assert "test:1: warning: the training file has no slot 9" in ctr(
        psim, psim.write("rows", LIBFFM), "test_file = test", status=0).stderr
    summary = ctr(psim, "rows", "test_file = test")
    assert summary["test_loss"] == summary["loss"]


def test_a_part_with_another_header_is_refused(psim):
    psim.write("parts/0.csv", "label,a,b\n1,2,x\n0,3,y\n")
    psim.write("parts/1.csv", "label,b,a\n1,x,2\n0,y,3\n")
    path = psim.write("parts.ini", "[data]\nfile = parts\n[model]\nkind = ctr\n")
    assert ("1.csv:1: column 2: this file's header has 'b' where the first file's has 'a'"
            in psim(path, "-o", "none", status=2).stderr)
