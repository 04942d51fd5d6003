"""Scenarios, tables and traces give one result however they were saved, or say what is wrong."""
import gzip
import re
import unicodedata

import pytest

TABLE = "Größe,width,kind\n1.5,-2.25,tall\n1250.75,0.5,wide\n3,4,tall\n0.25,8.5,wide\n"
TRACE = "step,worker,time_ms\n1,0,1.5\n1,1,7.25\n2,0,1250.75\n2,1,3\n"
LIBSVM = "+1 1:0.5 3:2\n-1 2:1.5\n-1\n+1 1:-1 2:0.25 3:4\n"
SLOTS = "".join(f"click:{r % 2} dense_feature:{r}.5 1:{r % 3} 2:{r * 7}\n" for r in range(4))
SCENARIO = """# Größe
[train]
learning_rate = 0.05
steps = 3
compute = 250us + exponential(2ms)
[barrier]
timeout = 1.5s
[fault late]
kind = delay
node = trainer:1
messages = push, pull
by = 1ms
"""

READERS = {
    "table": (TABLE, "[data]\nfile = {}\n[model]\nkind = logistic"),
    "trace": (TRACE, "[model]\nkind = none\n[train]\nsteps = 3\ncompute = trace({}, time_ms)"),
    "libsvm": (LIBSVM, "[data]\nfile = {}\n[model]\nkind = logistic"),
    "slots": (SLOTS, "[data]\nfile = {}\n[model]\nkind = ctr"),
    "scenario": (SCENARIO, None),
}


def each_cell(form, separator=","):
    return lambda text: "".join(
        separator.join(form.format(cell) for cell in line.split(",")) + "\n"
        for line in text.splitlines())


def below_header(lines):
    return lambda text: text.replace("\n", "\n" + lines, 1)


def in_two_gzip_members(text):
    return gzip.compress(text[:9].encode()) + gzip.compress(text[9:].encode())


ANY_FILE = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "DOS end mark": lambda text: text + "\x1a",
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "Latin-1": lambda text: text.encode("latin-1"),
    "gzip": in_two_gzip_members,
    "padded gzip": lambda text: gzip.compress(text.encode()) + bytes(100),
    "comments with commas": lambda text: "# kind, time_ms, x, y\n# a, kind, time_ms\n" + text,
    "capitals": str.upper,
    "stray spaces": lambda text: " " + text.replace("\n", " \t\n\u00a0 "),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "comments": lambda text: text.replace("\n", "\n# 1,2,3\n"),
    "minus sign": lambda text: text.replace("-", "\u2212"),
}
ANY_TABLE = {
    "semicolons": each_cell("{}", ";"),
    "tabs": each_cell("{}", "\t"),
    "aligned": each_cell("{:>9}", " "),
    "quotes": each_cell('"{}"'),
    "curly quotes": each_cell("“{}”"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: each_cell('"{}"')(text).replace(".", ","),
    "thousands": lambda text: text.replace("1250.75", '"1,250.75"'),
    "title": lambda text: "Report, March 2024\n,,\nExported by,Zoë,\n" + text,
    "Excel's sep line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "units": below_header("(m),(m2),(s)\n"),
    "empty rows": below_header(",,\n"),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "Markdown": lambda text: re.sub("(?m)^(.+)$", r"|\1|",
                                    below_header("---,---,---\n")(text).replace(",", "|")),
    "numpy's header": lambda text: "# " + text.replace(",", " "),
    "pandas' index": lambda text: "".join(
        f"{r - 1 if r else ''},{line}\n" for r, line in enumerate(text.splitlines())),
    "joined files": lambda text: text + text.splitlines()[0],
}
OWN = {
    "table": {**ANY_TABLE,
              "no header": lambda text: text.split("\n", 1)[1],
              "wrapped header": lambda text: text.replace("width", '"wid\nth"'),
              "numbers as labels": lambda text: text.replace("tall", "-1").replace("wide", "10"),
              "mixed case": lambda text: text.replace("tall", "Tall", 1)},
    "trace": {**ANY_TABLE, "units in cells": lambda text: text.replace("1.5", "1500µs")},
    "libsvm": {"indices from 0":
               lambda text: re.sub(r"\d(?=:)", lambda m: str(int(m[0]) - 1), text),
               "decimal commas": lambda text: text.replace(".", ","),
               "title": lambda text: "Heart data: part one\n" + text},
    "slots": {"decimal commas": lambda text: text.replace(".", ",")},
    "scenario": {"colons": lambda text: text.replace(" = ", ": "),
                 "quotes": lambda text: re.sub("= (.*)", r'= "\1"', text),
                 "curly quotes": lambda text: re.sub("= (.*)", r"= “\1”", text),
                 "µs in Latin-1": lambda text: text.replace("us ", " µs ").encode("latin-1"),
                 "decimal commas": lambda text: text.replace(".", ","),
                 "trailing separator": lambda text: re.sub("(= .*)", r"\1;", text)},
}


def save(psim, name, content):
    path = psim.write(name, "")
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def scenario_for(psim, kind, content, extra=""):
    template = READERS[kind][1]
    save(psim, "rows" if template else "s.ini", content)
    if template:
        psim.write("s.ini", template.format("rows") + "\n" + extra)
    return "s.ini", "-o", "none"


@pytest.mark.parametrize("kind", READERS)
def test_every_way_of_saving_gives_the_same_run(psim, kind):
    clean = READERS[kind][0]
    expected = psim.summary(*scenario_for(psim, kind, clean))["digest"]
    for name, change in {**ANY_FILE, **OWN[kind]}.items():
        done = psim(*scenario_for(psim, kind, change(clean)), "--json", status=None)
        assert (name, done.stderr, expected in done.stdout) == (name, "", True)


FAULTS = [
    ("table", TABLE.replace("0.5", ""), "rows:3: column 2 (width): the value is missing"),
    ("table", TABLE.replace("1.5", "#N/A"), "rows:2: column 1 (Größe): the value is missing"),
    ("table", TABLE.replace("1.5,-2.25", "x,?"), "rows:2: column 1 (Größe): 'x' is not a number"),
    ("table", TABLE.replace("1.5,-2.25,tall", "NA,NA,NA"), "rows:2: column 1"),
    ("table", TABLE.replace("8.5", "1e39"), "rows:5: column 2 (width): '1e39' is too large"),
    ("table", TABLE.replace("3,4,", "3,"), "rows:4: column 3 (kind): the value is missing"),
    ("table", TABLE.replace("3,4,", "3,4,5,"), "rows:4: column 4: the row has 4 cells"),
    ("table", TABLE.replace("1250.75", '"1,250"'),
     "rows:3: column 1 (Größe): at '1,250' it is amb"),
    ("table", TABLE.replace("wide", '"wide', 1), "rows:3: a quote opens here"),
    ("table", "a,b,y\n1,5,2,5,0\n3,5,4,5,1\n", "rows:1: the header has 3 columns, but the rows"),
    ("table", "day,x,y\n2024-01-01 10:30,1,0\n", "name the column (day) in [data] ignore"),
    ("table", TABLE.replace("tall", "thin", 1), "s.ini:4: the model 'logistic' needs labels that"),
    ("table", "", "rows: the file is empty"),
    ("table", gzip.compress(TABLE.encode())[:-12], "rows: cannot be read: the gzip data is cut"),
    ("table", gzip.compress(TABLE.encode())[:-8] + bytes(8), "the gzip data is damaged"),
    ("table", b"PK\3\4\0\0", "an Excel workbook"),
    ("table", TABLE + "\0\0\0", "rows:6: this is not text"),
    ("table", TABLE.encode("utf-16") + b"\0\xd8a\0", "but this is neither"),
    ("trace", TRACE.replace("7.25", "-1"), "rows:3: column 3 (time_ms): the time '-1' is negative"),
    ("trace", TRACE.replace("1,1,", "1,,"), "rows:3: column 2 (worker): the value is missing"),
    ("trace", TRACE.replace("time_ms", "time_us"), "did you mean 'time_us'?"),
    ("libsvm", LIBSVM.replace("3:2", "1:2"), "rows:1: column 3: the index 1 is repeated"),
    ("libsvm", LIBSVM.replace("3:4", "3:"), "rows:4: column 4: the value is missing"),
    ("libsvm", LIBSVM.replace("-1 2", "1,3 2", 1), "rows:2: column 1: '1,3' is several labels"),
    ("libsvm", LIBSVM.replace("+1 1:0.5", "1:0.5"), "rows:1: column 1: the label is missing"),
    ("slots", SLOTS.replace("click:1 ", "", 1), "rows:2: the label 'click' is missing"),
    ("slots", SLOTS.replace("dense_feature:2.5 ", ""), "rows:3: the row has 0 dense values"),
    ("slots", SLOTS.replace("2:7", "2:0.7"), "rows:2: column 4 (2): '0.7' is no id"),
]


@pytest.mark.parametrize("kind, content, message", FAULTS, ids=range(len(FAULTS)))
def test_a_faulty_file_is_refused_with_place_and_cause(psim, kind, content, message):
    assert message in psim(*scenario_for(psim, kind, content), status=2).stderr


def test_the_summary_says_what_was_read_and_left_out(psim):
    text = "Title\nid,kind,Größe,day\n\n7,b,1.5,Mon\n8,a,2,Tue\n# note\n9,b,3,\n"
    arguments = scenario_for(psim, "table", text, "[data]\nlabel = KIND\nignore = id, 4")
    data = psim.summary(*arguments)["data"]
    expected = {"rows": 3, "features": 1, "label": "kind", "label_column": 2,
                "class_names": ["a", "b"], "ignored": ["id", "day"], "skipped_lines": [1, 3, 6]}
    assert {key: data[key] for key in expected} == expected
    assert ("3 rows, 1 feature; the label is column 2 (kind), with 2 classes (a, b); "
            "ignored column id, day; skipped lines 1, 3, 6") in psim(*arguments).stdout


@pytest.mark.parametrize("text, key, warning", [
    ("0,1,2\n5,6,0\n7,8,1\n9,9,0\n", "header = yes", "if it numbers the columns"),
    ("id,x,y\n1,5,0\n2,6,1\n3,7,0\n", "ignore = id", "'id' is read as a feature"),
    ('x,y\n"1,250",0\n2,1\n3,0\n', "decimal = point", "ambiguous"),
    ("x,y\n" + "1,cat\n2,dog\n" * 9 + "3,dgo\n", None, "'dgo' is a class of one row"),
])
def test_a_doubt_is_voiced_and_a_key_settles_it(psim, text, key, warning):
    arguments = *scenario_for(psim, "table", text), "--set", "model.kind=softmax"
    assert warning in psim(*arguments, status=None).stderr
    assert not key or psim(*arguments, "--set", f"data.{key}").stderr == ""


@pytest.mark.parametrize("text, column", [
    ("time_ms\n1,5\n2,5\n", "time_ms"), ("Time (µs)\n1500\n2500\n", '"time (µs)"'),
    ("0.0015\n0.0025\n", "1, s"), ("took\n1.5 ms\n2.5 ms\n", "took"),
    ("when,t_ms\n2024-01-01 10:30,1.5\n2024-01-01 10:31,2.5\n", "t_ms"),
])
def test_a_trace_finds_its_column_and_unit(psim, text, column):
    save(psim, "t.csv", text)
    psim.write("s.ini", f"[model]\nkind = none\n[network]\nlatency = 0\n"
                        f"[train]\nsteps = 4\ncompute = trace(t.csv, {column})")
    assert psim.summary("s.ini", "-o", "none")["time"] == pytest.approx(0.008, abs=1e-6)


def test_names_and_paths_may_hold_spaces_and_accents(psim):
    save(psim, "Zoë's \"runs\" #1/mes données/été.csv",
         unicodedata.normalize("NFD", "Côté gauche,x\n1,2\n3,4\n5,6\n"))
    scenario = psim.write("Zoë's \"runs\" #1/s.ini",
                          "[data]\nfile = mes données\\été.csv\nlabel = CÔTÉ GAUCHE\n"
                          "[train]\ncompute = trace(mes données/été.csv, x, ms)")
    assert psim.summary(scenario, "-o", "none")["data"]["label_column"] == 1


def test_lines_and_characters_survive_the_edges_of_read_buffers(psim):
    rows = "x,y\r\n" + "".join(f"{r % 97},{'é😀' if r % 3 else 'a'}\r\n" for r in range(60000))
    runs = [psim.summary(*scenario_for(psim, "table", content, "[train]\nbatch = all"))
            for content in (rows, rows.encode("utf-16"), gzip.compress(rows.encode(), 1))]
    assert [(run["data"]["rows"], run["data"]["skipped"]) for run in runs] == [(60000, 0)] * 3
    assert len({run["digest"] for run in runs}) == 1


@pytest.mark.parametrize("key, rows", [("ignore = name", 3), ("label = name", 4)])
def test_a_row_of_totals_is_left_out_unless_total_is_a_class(psim, key, rows):
    text = "name,x,y\na,1,0\nb,2,1\na,3,0\nTotal,6,1\n"
    done = psim(*scenario_for(psim, "table", text, f"[data]\n{key}"), "--set", "model.kind=softmax")
    assert f"data       {rows} rows" in done.stdout
    assert ("rows:5: warning: the row 'Total' is left out" in done.stderr) == (rows == 3)


def test_only_the_ambiguous_cell_is_blamed(psim):
    errors = psim(*scenario_for(psim, "table", "a;b;y\n2,5;1.250;1\n3;4;0\n"), status=2).stderr
    assert errors.count("it is ambiguous") == errors.count("column 2 (b): at '1.250'") == 1


def test_a_long_value_is_not_cut_within_a_character(psim):
    errors = psim(psim.write("s.ini", "[train]\ncompute = " + "濒" * 30), status=2).stderr
    assert "'" + "濒" * 13 + "?' is not a duration" in errors


@pytest.mark.parametrize("cells, mark", [(("1.5", "1.250"), "comma"), (("1.250", "1.5"), "comma"),
                                         (("1,5", "1,250"), "point")])
def test_one_mark_cannot_stand_for_both_decimals_and_thousands(psim, cells, mark):
    text = "x;y\n{};0\n{};1\n3;0\n".format(*cells)
    errors = psim(*scenario_for(psim, "table", text, f"[data]\ndecimal = {mark}"), status=2).stderr
    assert f"at '{cells[cells[0][2:] != '250']}' it is ambiguous" in errors


@pytest.mark.parametrize("kind, text", [
    ("table", "ČAS,x\nŽena,1\nžena,2\nMUŽ,3\nmuž,4\n"),
    ("slots", "ČAS:Žena 1:1\nčas:žena 1:2\nČas:MUŽ 1:3\nčas:muž 1:4\n")])
def test_the_case_of_any_letter_makes_no_difference(psim, kind, text):
    data = psim.summary(*scenario_for(psim, kind, text, "[data]\nlabel = čas"))["data"]
    assert (data["label"], data["class_names"]) == ("ČAS", ["MUŽ", "Žena"])


def test_empty_cells_at_the_end_of_a_row_are_cells(psim):
    text = "0\t3\tnote\t\n1\t4\t\t\n0\t5\t\tmore\n1\t6\t\t\n"
    arguments = scenario_for(psim, "table", text, "[data]\nlabel = 1\nignore = 3, 4")
    data = psim.summary(*arguments)["data"]
    assert (data["rows"], data["features"], data["skipped"]) == (4, 1, 0)
