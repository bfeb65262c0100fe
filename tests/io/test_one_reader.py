"""Every command takes the same zips, and finds the same header."""

import io
import stat
import struct
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairverify
from fairverify.errors import FairverifyError
from fairverify.importing.sheet import Sheet
from fairverify.io.local.unpacking import unpack
from fairverify.io.local.user_table import UserTable
from fairverify.io.tables import open_table
from fairverify.scoring.job import run
from support import platform_input, put, run_json, zipped

pytestmark = pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")

PEOPLE = np.arange(48).repeat(3)
IDS = [f"p{person}/{n % 3}.jpg" for n, person in enumerate(PEOPLE)]
RNG = np.random.default_rng(0)
VECTORS = (RNG.normal(size=(48, 8))[PEOPLE] + 0.7 * RNG.normal(size=(len(IDS), 8))).round(4)
IMAGES = pd.DataFrame(
    {
        "TEMPLATE_ID": IDS,
        "SUBJECT_ID": [f"p{n}" for n in PEOPLE],
        "G": ["ab"[n % 2] for n in PEOPLE],
    }
)
PAIRS = pd.DataFrame(
    [(a, b) for n, a in enumerate(IDS) for b in IDS[:n]], columns=["TEMPLATE_ID1", "TEMPLATE_ID2"]
)
NPZ = fairverify.Embeddings(IDS, VECTORS).to_bytes()
LABELS = ("--labels", "ref/images.csv", "--by", "G")


@pytest.fixture(autouse=True)
def reference(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(Path("ref/images.csv"), IMAGES.to_csv(index=False))
    put(Path("ref/pairs.csv"), PAIRS.to_csv(index=False))
    put(Path("ref/protocol.json"), '{"protected": ["G"], "legitimate": []}')
    put(Path("plain/e.npz"), NPZ)


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


ZIPS = {
    "from the Finder": {"embeddings.npz": NPZ, "__MACOSX/._embeddings.npz": "x"},
    "in a folder": {"entry/embeddings.npz": NPZ, ".ipynb_checkpoints/embeddings.npz": "x"},
    "from Windows": {"entry\\Embeddings.NPZ": NPZ, "notes.txt": "x"},
    "an npz renamed": members_of(NPZ) | {"notes.txt": "x", ".DS_Store": "x"},
}


@pytest.mark.parametrize("kind", ZIPS)
def test_a_zip_that_score_takes_is_taken_everywhere(kind):
    path, plain = put(Path("e.zip"), zipped(ZIPS[kind])), Path("plain/e.npz")
    accuracy = fairverify.score(plain, "ref").accuracy
    assert fairverify.score(path, "ref").accuracy == accuracy
    assert run(platform_input(Path("in"), "ref", ZIPS[kind]), Path("out")) == 0
    assert f"accuracy: {accuracy:.10f}" in Path("out/scores.txt").read_text()
    run_json("import", "embeddings", path, "--out", "imported.npz")
    for source in (path, "imported.npz", "in/res"):
        loaded = fairverify.Embeddings.load(source)
        assert loaded.ids == IDS and np.array_equal(loaded.vectors, VECTORS)
    evaluated, expected = (run_json("evaluate", source, *LABELS) for source in (path, plain))
    assert evaluated["systems"][0]["points"] == expected["systems"][0]["points"]
    training = ("--train", path, "--annotations", "ref/images.csv", "--methods", "centre")
    run_json("mitigate", path, *training, "--out", "fairer.npz")


def changed(data, offset, value):
    """With another value in the last entry of the zip's list of files."""
    data = bytearray(data)
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + offset, value)
    return bytes(data)


ONE = zipped({"embeddings.npz": NPZ})
REFUSED = {
    "2 files are named": zipped({"a/embeddings.npz": NPZ, "b/embeddings.npz": NPZ}),
    "encrypted": changed(ONE, 8, 1),
    "Deflate": zipped({"embeddings.npz": NPZ}, zipfile.ZIP_BZIP2),
    "over the limit": changed(ONE, 24, 1 << 31),
    "corrupt": changed(ONE, 24, 100),
    "cut short": ONE[:-30],
    "too many files": zipped({f"{n}{'x' * 60000}": "" for n in range(80)}),
    # A list of files deflates over 300 times, so a small upload could fill a worker's memory.
    "lists too many": zipped(
        {"embeddings.npz": zipped(members_of(NPZ) | {f"{n}{'x' * 60000}": "" for n in range(80)})}
    ),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_zip_that_score_refuses_is_refused_everywhere(reason):
    path = put(Path("e.zip"), REFUSED[reason])
    for status, *command in (
        (1, "score", path, "--reference", "ref"),
        (1, "evaluate", path, *LABELS),
        (2, "import", "embeddings", path, "--out", "imported.npz"),
    ):
        assert reason in run_json(*command, status=status)["error"]


def test_a_frame_with_no_rows_lacks_every_pair():
    with pytest.raises(fairverify.SubmissionError, match=f"{len(PAIRS):,} missing pairs"):
        fairverify.score(pd.DataFrame(columns=[*PAIRS, "SCORE"]), "ref")


@pytest.mark.parametrize(("cell", "problem"), [("inf", "finite number"), ('"1,234"', "comma on")])
def test_a_bad_score_is_refused_alike_by_score_and_import(cell, problem):
    rows = PAIRS.assign(SCORE=np.linspace(0.1, 0.9, len(PAIRS))).to_csv(index=False)
    path = put(Path("p.csv"), rows.replace(",0.1\n", f",{cell}\n"))
    for status, *command in (
        (1, "score", path, "--reference", "ref"),
        (2, "import", "trials", path, "--person-depth", 1, "--out", "trials"),
    ):
        error = run_json(*command, status=status)["error"]
        assert problem in error and "line 2" in error


def test_a_link_is_not_followed():
    Path("entry").mkdir()
    Path("entry/embeddings.npz").symlink_to("../plain/e.npz")
    with pytest.raises(fairverify.SubmissionError, match="a link"):
        fairverify.score("entry", "ref")


@pytest.mark.parametrize("name", ["../x", "a\\..\\..\\x", "C:x", "link"])
def test_unpacking_stays_in_its_folder(name):
    info = zipfile.ZipInfo(name)
    info.external_attr = (stat.S_IFLNK if name == "link" else stat.S_IFREG) << 16
    with pytest.raises(FairverifyError, match="a link or points outside"):
        unpack(put(Path("e.zip"), zipped({info: "x"})), Path("deep/out"))
    assert not [path for path in Path("deep").rglob("*") if not path.is_dir()]


def saved(frame, form):
    top, options = {
        "plain": ("", {}),
        "a title": ("Results, final\n\n", {}),
        "semicolons": ("sep=;\n", {"sep": ";", "decimal": ","}),
        "tabs and quotes": ("", {"sep": "\t", "quoting": 1}),
        "bars": ("# second run\n", {"sep": "|"}),
    }[form]
    return put(Path("table.csv"), (top + frame.to_csv(index=False, **options)).encode("utf-16"))


@pytest.mark.parametrize("form", ["plain", "a title", "semicolons", "tabs and quotes", "bars"])
def test_a_table_has_one_header_on_every_path(form):
    frame = PAIRS.assign(SCORE=np.linspace(0, 1, len(PAIRS)))
    path, titles = saved(frame, form), list(frame)
    header = open_table(path, titles).header
    for table in (UserTable(path, headers=[titles]), UserTable(path), Sheet(path)):
        assert table.reader.header == header
    imported = run_json("import", "trials", path, "--person-depth", 1, "--out", "trials")
    accuracy = fairverify.score(imported["predictions"], imported["reference"]).accuracy
    assert accuracy == fairverify.score(path, "ref").accuracy
    saved(pd.concat([IMAGES, pd.DataFrame(VECTORS).add_prefix("e")], axis=1), form)
    run_json("import", "embeddings", path, "--out", "imported.npz")
    assert np.array_equal(fairverify.Embeddings.load("imported.npz").vectors, VECTORS)
    with_labels = ("--labels", path, "--by", "G", "--key", "TEMPLATE_ID")
    evaluated, expected = (
        run_json("evaluate", "plain/e.npz", *words) for words in (with_labels, LABELS)
    )
    assert evaluated["systems"][0]["points"] == expected["systems"][0]["points"]


@pytest.mark.parametrize("has_header", [True, False])
def test_a_column_may_be_named_by_its_number(has_header):
    path = put(Path("t.txt"), IMAGES.to_csv(index=False, header=has_header, sep=" "))
    table = UserTable(path, headers=[["3"]])
    column = table.column("3")
    assert (table.has_header, table.read([column])[column].tolist()) == (has_header, [*IMAGES.G])
