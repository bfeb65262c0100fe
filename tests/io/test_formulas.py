"""No CSV that we write has a cell that a spreadsheet would run, and each reads back unchanged."""

import csv
import io
import re
import zipfile

import numpy as np
import pytest

import fairverify
from fairverify.io.outputs import write_csv
from fairverify.io.tables import read_table
from fairverify.io.template import Template, write_pairs
from fairverify_organizer.building.phases import image_list
from support import DEV, put, run_cli, run_json

FORMULAS = ["=a", "=1+1", '=HYPERLINK("x","y")', "+cmd|x!A0", "-2+3", "@SUM(A1)", "=", "=a\nb"]
PLAIN = ["-0.5", "-1e+05", "+60", "-", "-x9/01.jpg", "@team", "a=b", "'=a", "' t", "a,' =b"]


def cells(text):
    return [cell for row in csv.reader(io.StringIO(text)) for cell in row]


def check_all(folder):
    """Returns how many CSVs below the folder hold a marked cell."""
    texts = [path.read_text() for path in folder.rglob("*.csv")]
    for archive in map(zipfile.ZipFile, folder.rglob("*.zip")):
        with archive:
            texts += [archive.read(n).decode() for n in archive.namelist() if n.endswith(".csv")]
    assert not [cell for text in texts for cell in cells(text) if cell.lstrip().startswith("=")]
    return sum("' =" in text for text in texts)


@pytest.mark.parametrize("value", FORMULAS + PLAIN)
def test_a_value_reads_back_as_it_was(value, tmp_path):
    write_csv(path := tmp_path / "t.csv", ["=id", "number"], [[value, -0.25]])
    written = f"' {value}" if value in FORMULAS else value
    assert cells(path.read_text()) == ["' =id", "number", written, "-0.25"]
    table = read_table(path, ["=id", "number"])
    assert table["=id"].words == [value] and table.numbers("number") == [-0.25]


def test_a_file_without_marks_keeps_its_values(tmp_path):
    values = ["=a", "'=a", "''=a", "'-1", "'t Hooft", "-1"]
    path = put(tmp_path / "t.csv", "id,n\n" + "".join(f"{value},1\n" for value in values))
    assert read_table(path, ["id"]).unique("id") == values


def test_lists_of_images_and_folds(tmp_path):
    pairs = Template.load(put(tmp_path / "ids.csv", image_list(["=a", "b"])))
    write_pairs(tmp_path / "pairs.csv", pairs, np.array([-1.0, 2]), folds=np.array(["=f", "g"]))
    assert sorted(pairs.ids) == ["=a", "b"] and check_all(tmp_path) == 2


def test_through_import_split_and_a_kit(tmp_path):
    """The reference `given` is unmarked, as earlier releases wrote it."""
    given, out = tmp_path / "given", tmp_path / "out"
    images = re.sub(r"(?m)^(\d+),(\d+),", r"=i\1,=p\2,=", (DEV / "images.csv").read_text())
    labels = put(given / "images.csv", images)
    put(given / "protocol.json", '{"protected": ["GENDER"], "legitimate": ["AGE"]}')
    pairs = re.sub(r"(?m)^(\d+),", r"=i\1,=i", (DEV / "pairs.csv").read_text())
    template = Template.load(put(given / "pairs.csv", pairs))
    scores = np.random.default_rng(0).normal(size=len(template))
    write_pairs(entry := out / "entry.csv", template, scores)
    columns = ["--protected", "GENDER", "--legitimate", "AGE", "--subjects", labels]
    options = ["--columns", "1,2,3", "--similarities", *columns, "--out", out / "imported"]
    made = run_json("import", "trials", entry, *options)
    before = run_json("score", entry, "--reference", given, "--paper", out / "paper")
    after = run_json("score", made["predictions"], "--reference", made["reference"])
    assert all(after[key] == before[key] for key in ("signature", "accuracy", "bias_positive"))
    run_cli("pack", entry, "--template", given / "pairs.csv", "--out", out / "entry.zip")
    assert (
        run_json("score", out / "entry.zip", "--reference", given)["accuracy"] == after["accuracy"]
    )
    run_cli("split", labels, "--out", out / "split")
    assert set(fairverify.Reference.load(out / "split").images.ids) < set(cells(images))
    run_cli("build", labels, "--pairs", 20_000, "--out", out / "kit")
    old_ids = read_table(out / "kit/private/key.csv", ["ORIGINAL_TEMPLATE_ID"])
    assert set(old_ids["ORIGINAL_TEMPLATE_ID"].words) < set(cells(images))
    assert check_all(out) > 10
