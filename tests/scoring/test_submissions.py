import collections
import contextlib
import csv
import io
import json
import random
import struct
import zipfile

import numpy as np
import pandas as pd
import pytest

import fairverify
from support import DEV, ROOT, SAMPLE, WORKED, edit, packed_scores, put, zipped

HEADER = "TEMPLATE_ID1,TEMPLATE_ID2,SCORE\n"
ROWS = [(100 + i, 5000 + 7 * i, (i * 37 % 101 - 50) / 64) for i in range(60)]
BODY = "".join(f"{a},{b},{s}\n" for a, b, s in ROWS)
CLEAN = HEADER + BODY
FRAME = pd.DataFrame(ROWS, columns=HEADER.strip().split(","))


def savetxt(**options):
    buffer = io.StringIO()
    np.savetxt(buffer, FRAME.to_numpy(), **options)
    return buffer.getvalue()


@pytest.fixture
def template(tmp_path):
    return put(tmp_path / "template.csv", CLEAN)


ORDINARY = {
    "wrapper and litter": zipped(
        {
            "e/predictions.csv": CLEAN,
            "__MACOSX/e/predictions.csv": "x",
            "e/._predictions.csv": "x",
            "metadata": "a: b",
        }
    ),
    "checkpoint copy": zipped(
        {"predictions.csv": CLEAN, ".ipynb_checkpoints/predictions.csv": "x"}
    ),
    "windows zip": zipped({"entry\\Predictions.CSV": CLEAN}, zipfile.ZIP_STORED),
    "shuffled": FRAME.sample(frac=1, random_state=0).to_csv(),
    "swapped": HEADER + "".join(f"{b},{a},{s}\n" for a, b, s in ROWS),
    "index": FRAME.to_csv(),
    "no header": BODY,
    "no header, index": FRAME.to_csv(header=False),
    "no header, shuffled index": FRAME.iloc[::-1].to_csv(header=False),
    "no header, score first": FRAME.iloc[:, [2, 0, 1]].to_csv(header=False, index=False),
    "no header, semicolons": FRAME.to_csv(header=False, index=False, sep=";", decimal=","),
    "unnamed columns": FRAME.set_axis([0, 1, 2], axis=1).to_csv(index=False),
    "unnamed columns, index": FRAME.set_axis([0, 1, 2], axis=1).to_csv(),
    "header spelling": " template_id1 , Template ID2,score\n" + BODY,
    "column order": FRAME.iloc[:, ::-1].to_csv(index=False),
    "extra column": FRAME.assign(note='a, "b"\nc').to_csv(index=False),
    **{
        name: CLEAN.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
    },
    **{
        repr(end): CLEAN.replace("\n", end)
        for end in ("\r\n", "\r", "\r\r\n", ",\n", " \n", "\n\n", "\n,,\n", "\n , , \n")
    },
    "no last newline": CLEAN.strip(),
    "semicolons": "sep=;\n" + FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs": FRAME.to_csv(sep="\t"),
    "quotes": FRAME.to_csv(index=False, quoting=1),
    "spaces": CLEAN.replace(",", " , "),
    "title": "My entry, final,\n\n" + CLEAN,
    "joined shards": FRAME[:9].to_csv(index=False) + FRAME[9:].to_csv(index=False),
    "float ids": FRAME.astype(float).to_csv(index=False),
    "savetxt": savetxt(),
    "savetxt, fixed": savetxt(fmt="%.6f"),
    "savetxt with header": savetxt(delimiter=",", header=HEADER.strip()),
    "scientific": FRAME.to_csv(index=False, float_format="%.9E"),
    "typeset minus": CLEAN.replace("-", "\u2212"),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_files_give_the_clean_scores(kind, template, tmp_path):
    assert packed_scores(put(tmp_path / "entry", ORDINARY[kind]), template) == FRAME.SCORE.tolist()


def scored(text):
    return CLEAN.replace("102,5014,0.375", f"102,5014,{text}")


def encrypted():
    data = bytearray(zipped({"predictions.csv": CLEAN}))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    return bytes(data)


def bomb(claimed=None):
    data = bytearray(zipped({"predictions.csv": CLEAN + "\n" * 3_000_000}))
    if claimed:
        struct.pack_into("<I", data, data.index(b"PK\x01\x02") + 24, claimed)
    return bytes(data)


REFUSED = {
    "missing": (
        CLEAN.replace("102,5014,0.375\n", ""),
        "1 missing pair: template line 4 ('102', '5014')",
    ),
    "extra": (CLEAN + "100,5014,1\n7,8,1\n", "2 extra pairs"),
    "repeated": (CLEAN + "5014,102,0.1\n", "1 repeated pair: lines 4 and 62"),
    "other phase": (HEADER + "".join(f"{a},{b + 1},1\n" for a, b, _ in ROWS), "other phase"),
    "rounded id": (CLEAN.replace("5014", "5.01e+03"), "1 missing pair"),
    "longer id": (CLEAN.replace("5014", "501400000"), "1 missing pair"),
    **{
        bad or "blank": (scored(bad), "1 row without a finite number as SCORE: line 4")
        for bad in ("nan", "inf", "-Infinity", "1e999", "", "tensor(0.5)", "[0.5]", "True", "1_0")
    },
    "short": (CLEAN.replace("5014,0.375", "5014"), "line 4 (2 fields)"),
    "long": (scored("0,375"), "line 4 (4 fields)"),
    "long under a trailing comma": (
        scored("0,375").replace("SCORE", "SCORE,"),
        "line 4 (4 fields)",
    ),
    "bare decimal commas": (BODY.replace(".", ","), "60 rows without the expected 3 fields"),
    "both marks": (scored('"1,375"'), "comma on line 4"),
    "open quote": (scored('"0.375'), "quote on line 4"),
    "two score columns": (FRAME.assign(score=1).to_csv(), "2 columns named SCORE"),
    "an index but no scores": (FRAME.iloc[:, :2].to_csv(), "no column SCORE"),
    "header only": (HEADER, "no rows"),
    "empty": ("", "it is empty"),
    "no predictions": (zipped({"scores.csv": CLEAN}), "no predictions.csv; it holds 'scores.csv'"),
    "two": (zipped({"a/predictions.csv": CLEAN, "b/predictions.csv": CLEAN}), "2 files are named"),
    "empty zip": (zipped({}), "it is empty"),
    "cut zip": (zipped({"predictions.csv": CLEAN})[:200], "corrupt"),
    "encrypted": (encrypted(), "encrypted"),
    "bzip2": (zipped({"predictions.csv": CLEAN}, zipfile.ZIP_BZIP2), "Deflate"),
    "workbook": (zipped({"xl/workbook.xml": "<a/>"}), "workbook"),
    "zipped workbook": (zipped({"predictions.csv": zipped({"xl/workbook.xml": ""})}), "workbook"),
    "old workbook": (b"\xd0\xcf\x11\xe0" + bytes(100), "workbook"),
    "too large": (CLEAN + "\n" * 3_000_000, "over the limit"),
    "bomb": (bomb(), "over the limit"),
    "lying bomb": (bomb(len(CLEAN)), "corrupt"),
    "endless directory": (zipped({f"{i}{'x' * 60000}": "" for i in range(80)}), "too many files"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_refusals(kind, template, tmp_path, cli):
    content, message = REFUSED[kind]
    entry = put(tmp_path / "entry.csv", content)
    result = cli("validate", entry, "--template", tmp_path / "template.csv", "--json", status=1)
    assert message in result.stderr
    assert message in json.loads(result.stdout)["error"]


def test_text_ids_stay_text(tmp_path):
    body = '007,7,1\nNA,7,2\n7.0,007,3\n"a,b",null,4\nJosé,7,5\n'
    template = put(tmp_path / "t.csv", HEADER + body)
    backwards = HEADER + "".join(reversed(body.splitlines(keepends=True)))
    for content in (backwards, backwards.encode("cp1252"), backwards.replace("é", "e\u0301")):
        assert packed_scores(put(tmp_path / "p.csv", content), template) == [1, 2, 3, 4, 5]
    with pytest.raises(fairverify.SubmissionError, match="leading zeros"):
        packed_scores(
            put(tmp_path / "p.csv", HEADER + "1,2,3\n"),
            put(tmp_path / "t.csv", HEADER + "01,02,0\n"),
        )


def test_ids_beyond_double_precision_stay_distinct(tmp_path):
    big = 2**53
    template = put(tmp_path / "t.csv", f"{HEADER}{big},1,0\n{big + 1},1,0\n")
    entry = put(tmp_path / "p.csv", f"{HEADER}{big + 1}.0,1.0,2\n{big}.0,1,1\n")
    assert packed_scores(entry, template) == [1, 2]


def test_a_pair_in_both_directions_keeps_both_scores(tmp_path):
    template = put(tmp_path / "t.csv", HEADER + "a,b,0\nb,a,0\n")
    assert packed_scores(put(tmp_path / "p.csv", HEADER + "b,a,2\na,b,1\n"), template) == [1, 2]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda s: s * 0, "constant-scores"),
        (lambda s: (s > 1) * 1, "few-distinct-scores"),
        (lambda s: -s, "below-chance"),
    ],
)
def test_doubtful_scores_are_scored_with_a_warning(change, code):
    frame = pd.read_csv(SAMPLE)
    with pytest.warns(fairverify.FairverifyWarning) as caught:
        assert 0 < fairverify.score(frame.assign(SCORE=change(frame.SCORE)), DEV).accuracy < 1
    assert code in [warning.message.code for warning in caught]


def damaged(data, rng):
    data = bytearray(data.encode() if isinstance(data, str) else data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        places = [rng.randrange(len(data) + 1), rng.randrange(60), len(data) - rng.randrange(90)]
        pieces = [rng.randbytes(1), rng.randbytes(4), b"", *map(str.encode, '",;\n\r\t 0.e_-')]
        at, piece = rng.choice(places), rng.choice([*pieces, b"\xff", b"\0"])
        data[at : at + rng.choice([0, 1, len(piece), 40])] = piece
    return bytes(data)


def oracle(data, kind):
    """The score of each pair in a file whose form is known, read in the plainest way."""
    if data.startswith(b"PK"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        data = archive.read(archive.infolist()[0])
    text = data.decode("utf-16" if kind == "utf-16" else "cp1252", "replace")
    separator, *columns = FUZZED[kind]
    scores = {}
    for row in csv.reader(io.StringIO(text, newline=None), delimiter=separator):
        with contextlib.suppress(ValueError, IndexError):
            a, b, score = (float(row[i].strip(' \t"\x1a').replace(",", ".")) for i in columns)
            scores[min(a, b), max(a, b)] = score
    return [scores.get((a, b)) for a, b, _ in ROWS]


# The separator, and the places of the two ids and the score.
FUZZED = {
    **dict.fromkeys(
        ("wrapper and litter", "swapped", "no header", "quotes", "utf-16", "float ids", "spaces"),
        (",", 0, 1, 2),
    ),
    "shuffled": (",", 1, 2, 3),
    "column order": (",", 1, 2, 0),
    "semicolons": (";", 0, 1, 2),
    "tabs": ("\t", 1, 2, 3),
}


def test_a_damaged_file_is_refused_or_read_as_written(template, tmp_path):
    rng, outcomes = random.Random(0), collections.Counter()
    for _ in range(2000):
        kind = rng.choice([*ORDINARY, *FUZZED, *FUZZED, *FUZZED, *FUZZED])
        data = damaged(ORDINARY[kind], rng)
        try:
            scores = packed_scores(put(tmp_path / "fuzz", data), template)
        except fairverify.SubmissionError:
            outcomes["refused"] += 1
            continue
        if kind in FUZZED:
            assert scores == oracle(data, kind), data
            outcomes["clean" if scores == FRAME.SCORE.tolist() else "changed"] += 1
    assert len(outcomes) == 3 and min(outcomes.values()) > 20, outcomes


def test_pack_is_exact_reproducible_and_never_overwrites(worked, cli):
    edit(worked / "predictions.csv", "0.1", "0.00000000000000001234")
    out = worked / "entry.zip"
    command = [
        "pack",
        worked / "predictions.csv",
        "--template",
        worked / "reference/pairs.csv",
        "--out",
        out,
    ]
    cli(*command)
    first = out.read_bytes()
    assert b"carl1,dan1,1.234e-17\n" in zipfile.ZipFile(out).read("predictions.csv")
    assert fairverify.score(out, worked / "reference").scores == WORKED
    assert "--force" in cli(*command, status=2).stderr
    cli(*command, "--force")
    edit(worked / "predictions.csv", "0.9", "nan")
    cli(*command, "--force", status=1)
    assert out.read_bytes() == first
    assert not list(worked.glob(".*"))


def test_the_sample_fits_only_its_own_phase():
    assert fairverify.validate(SAMPLE, ROOT / "starting_kit/template_dev.csv") == 28_000
    with pytest.raises(fairverify.SubmissionError, match="other phase"):
        fairverify.validate(SAMPLE, ROOT / "starting_kit/template_test.csv")


def test_a_few_rows_out_of_order(tmp_path):
    expected, frame = fairverify.score(SAMPLE, DEV).scores, pd.read_csv(SAMPLE, dtype=str)
    frame.iloc[[700, 701, 3000]] = frame.iloc[[3000, 700, 701]].to_numpy()
    path = put(tmp_path / "p.csv", frame.to_csv(index=False))
    assert fairverify.score(path, DEV).scores == expected
    frame.loc[[10, 2000, len(frame) - 1], "SCORE"] = "x"
    with pytest.raises(fairverify.SubmissionError, match=f"12 .* 2002 .* {len(frame) + 1} "):
        fairverify.score(put(path, frame.to_csv(index=False)), DEV)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Past the 262,144 rows at which pandas' reader starts a new chunk."""
    rows = [f"{n % 500},{500 + n // 500},{n / 7}\n" for n in range(262_200)]
    return put(tmp_path_factory.mktemp("large") / "template.csv", HEADER + "".join(rows)), rows


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("144,1024,0,5", r"line 262146 \(4 fields\)"),
        ("144,1024", r"line 262146 \(2 fields\)"),
        ("144,1024,1_0", r"line 262146 \('1_0'\)"),
        ("144,1024,True", r"line 262146 \('True'\)"),
        ("144,1024,0.5\x001", "zero byte"),
        ("0144,1024,1", r"line 262146 \('0144', '1024'\)"),
        ("144,102400000000,1", r"line 262146 \('144', '102400000000'\)"),
    ],
)
def test_one_bad_row_deep_in_a_large_file(row, message, large, tmp_path):
    template, rows = large
    text = "".join([HEADER, *rows[:262_144], row + "\n", *rows[262_145:]])
    with pytest.raises(fairverify.SubmissionError, match=message):
        fairverify.validate(put(tmp_path / "p.csv", text), template)


def test_a_large_file_is_read_exactly_or_not_at_all(large, tmp_path):
    template, rows = large
    assert packed_scores(template, template) == [n / 7 for n in range(len(rows))]
    for text, message in (
        (HEADER + "".join(rows).replace(".", ","), "262,200 rows without the expected 3 fields"),
        (HEADER.replace("\n", ",SCORE\n") + "".join(rows).replace("\n", ",1\n"), "2 columns named"),
    ):
        with pytest.raises(fairverify.SubmissionError, match=message):
            fairverify.validate(put(tmp_path / "p.csv", text), template)


def test_an_id_that_grows_below_the_first_rows_is_not_cut(tmp_path):
    ids = [*map(str, range(200)), "12345678", "123456789", "x" * 512]
    text = HEADER + "".join(f"a,{name},{n}\n" for n, name in enumerate(ids))
    template = put(tmp_path / "t.csv", text)
    assert packed_scores(template, template) == list(range(len(ids)))
    with pytest.raises(fairverify.SubmissionError, match="line 204 has a value of over 512"):
        fairverify.validate(put(tmp_path / "p.csv", text.replace(",x", ",xx")), template)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_messages_count_physical_lines(end, template, tmp_path):
    rows = FRAME.assign(SCORE=FRAME.SCORE.where(FRAME.index != 2), note="a\nb").to_csv(index=False)
    entry = put(tmp_path / "p.csv", f"My entry\n\n{rows}".replace("\n", end))
    with pytest.raises(fairverify.SubmissionError, match="SCORE: line 8 "):
        fairverify.validate(entry, template)
