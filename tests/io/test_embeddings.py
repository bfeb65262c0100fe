import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.lib import format as npy

import fairverify
from fairverify.scoring.job import run
from fairverify.scoring.submission import read_predictions
from support import literal_scores, platform_input, put, run_cli, run_json, zipped

pytestmark = pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")


@pytest.fixture
def phase(tmp_path):
    """Twelve simulated people with three images each, every pair of them, and their vectors."""
    rng = np.random.default_rng(0)
    ids = [str(100 + n) for n in range(36)]
    rows = "".join(f"{image},p{n // 3},{'ab'[n // 18]}\n" for n, image in enumerate(ids))
    put(tmp_path / "ref/images.csv", f"TEMPLATE_ID,SUBJECT_ID,G\n{rows}unpaired,q,a\n")
    put(tmp_path / "ref/protocol.json", '{"protected": ["G"], "legitimate": []}')
    pairs = "".join(f"{a},{b}\n" for n, a in enumerate(ids) for b in ids[:n])
    put(tmp_path / "ref/pairs.csv", f"TEMPLATE_ID1,TEMPLATE_ID2\n{pairs}")
    vectors = rng.normal(size=(12, 8)).repeat(3, axis=0) + rng.normal(size=(36, 8))
    return tmp_path / "ref", {"ids": np.array(ids), "embeddings": vectors}


def saved(path, arrays, **changes):
    np.savez(path, **arrays | changes)
    return path


def slow_rows(arrays, offsets=None, without=()):
    vectors, offsets = arrays["embeddings"], np.zeros(36) if offsets is None else offsets

    def score(i, j):
        a, b = vectors[i], vectors[j]
        return sum(a * b) / np.sqrt(sum(a * a) * sum(b * b)) - offsets[i] - offsets[j]

    return [
        (i // 3 == j // 3, score(i, j), i // 18 if i // 18 == j // 18 else None, 0)
        for i in range(36)
        for j in range(i)
        if i not in without and j not in without
    ]


def test_scores_equal_the_slow_ones(phase, tmp_path):
    reference, arrays = phase
    offsets = np.random.default_rng(1).normal(0, 0.1, 36)
    path = saved(tmp_path / "e.npz", arrays, offsets=offsets)
    assert fairverify.score(path, reference).scores == pytest.approx(
        literal_scores(slow_rows(arrays, offsets)), abs=1e-12
    )


def test_every_way_to_hand_them_in(phase, tmp_path):
    reference, arrays = phase
    ids, vectors = arrays.values()
    expected = pytest.approx(literal_scores(slow_rows(arrays)), abs=1e-12)
    order = np.random.default_rng(0).permutation(36)
    forms = [
        {"ids": ids.astype(int)},
        {"ids": ids.astype("S")},
        {"ids": np.char.add(ids, ".jpg")},
        {"ids": np.char.add("photos\\dev\\", ids)},
        {"ids": ids[order], "embeddings": np.asfortranarray(vectors[order]).astype(">f8")},
        {"embeddings": vectors * np.geomspace(1e-200, 1e200, 36)[:, None]},
        {"ids": [*ids, "x", "x"], "embeddings": [*vectors, np.zeros(8), np.full(8, np.nan)]},
    ]
    for changes in forms:
        assert (
            fairverify.score(saved(tmp_path / "e.npz", arrays, **changes), reference).scores
            == expected
        )
    data = saved(tmp_path / "e.npz", arrays).read_bytes()
    fairverify.pack(tmp_path / "e.npz", reference / "pairs.csv", tmp_path / "packed.zip")
    for path in (
        put(tmp_path / "folder/deep/embeddings.npz", data).parent.parent,
        put(
            tmp_path / "a.zip", zipped({"x/embeddings.npz": data, "__MACOSX/._embeddings.npz": ""})
        ),
        put(tmp_path / "renamed.zip", data),
        tmp_path / "packed.zip",
    ):
        assert fairverify.score(path, reference).scores == expected
    assert run(platform_input(tmp_path / "in", reference, {"embeddings.npz": data}), tmp_path) == 0
    written = dict(line.split(": ") for line in (tmp_path / "scores.txt").read_text().splitlines())
    assert float(written["accuracy"]) == pytest.approx(expected.expected["accuracy"], abs=1e-10)


def with_row(vectors, value):
    return np.vstack([np.full(8, value), vectors[1:]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda i, v: {"ids": i[1:], "embeddings": v[1:]}, "no row for 1 id: '100'"),
        (lambda i, v: {"ids": [*i, "100"], "embeddings": [*v, v[3]]}, "1 id repeated: '100'"),
        (
            lambda i, v: {"embeddings": with_row(v, np.nan)},
            "NaN or infinite values, or zeros alone, for 1 id: '100'",
        ),
        (lambda i, v: {"embeddings": with_row(v, 0)}, "zeros alone, for 1 id: '100'"),
        (lambda i, v: {"offsets": np.full(36, np.inf)}, "NaN or infinite"),
        (lambda i, v: {"offsets": np.zeros(35)}, "one number for each"),
        (lambda i, v: {"offset": np.zeros(36)}, "Name it offsets"),
        (lambda i, v: {"ids": i.astype(object)}, "pickle"),
        (lambda i, v: {"ids": i.astype(float)}, "texts or integers"),
        (lambda i, v: {"embeddings": v.T}, "one row of numbers for each"),
        (lambda i, v: {"embeddings": v.astype(complex)}, "one row of numbers for each"),
        (lambda i, v: {"fairverify": json.dumps({"format": 2})}, "Upgrade"),
    ],
)
def test_refusals(change, message, phase, tmp_path):
    reference, arrays = phase
    path = saved(tmp_path / "e.npz", arrays, **change(*arrays.values()))
    error = run_cli("score", path, "--reference", reference, status=1).stderr
    assert message in error and "e.npz" in error


def test_files_that_are_no_arrays(phase, tmp_path):
    header = io.BytesIO()
    npy.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**7, 512)}
    )
    whole = saved(tmp_path / "e.npz", phase[1]).read_bytes()
    for data, message in (
        (zipped({"embeddings.npy": header.getvalue()}), "over the limit"),
        (pickle.dumps({"ids": [1]}), "a pickle is never loaded"),
        (whole[:-40], "cut short"),
        (zipped({"arr_0.npy": ""}, zipfile.ZIP_STORED), "it holds 'arr_0'"),
    ):
        with pytest.raises(fairverify.SubmissionError, match=message):
            fairverify.score(put(tmp_path / "bad.npz", data), phase[0])


def test_vectors_under_the_wrong_ids_draw_a_warning(phase, tmp_path):
    reference, arrays = phase
    path = saved(
        tmp_path / "e.npz", arrays, ids=np.random.default_rng(0).permutation(arrays["ids"])
    )
    assert "near chance" in " ".join(fairverify.score(path, reference).warnings)
    assert not fairverify.score(saved(path, arrays), reference).warnings


def test_withdrawn_images_count_in_no_score(phase, tmp_path):
    reference, arrays = phase
    table = pd.read_csv(reference / "pairs.csv").assign(SCORE=[row[1] for row in slow_rows(arrays)])
    before = fairverify.score(table, reference).signature
    put(reference / "withdrawn.csv", "TEMPLATE_ID\n100\n122\n")
    hit = table.iloc[:, :2].isin([100, 122]).any(axis=1)
    rest = {key: np.delete(values, [0, 22], axis=0) for key, values in arrays.items()}
    for submission in (
        table,
        table[~hit],
        table[~hit | (table.index % 2 == 0)].sample(frac=1, random_state=0),
        table.assign(SCORE=table.SCORE.mask(hit)),
        saved(tmp_path / "all.npz", arrays),
        saved(tmp_path / "rest.npz", rest),
    ):
        scored = fairverify.score(submission, reference)
        assert scored.scores == pytest.approx(
            literal_scores(slow_rows(arrays, without=(0, 22))), abs=1e-12
        )
        assert scored.signature != before
    put(reference / "withdrawn.csv", "TEMPLATE_ID\n")
    assert fairverify.score(table, reference).signature == before
    put(reference / "withdrawn.csv", "TEMPLATE_ID\n100\n999\n")
    with pytest.raises(fairverify.FaultyReferenceError, match="line 3"):
        fairverify.Reference.load(reference)


def test_templates_are_pooled_by_media(tmp_path):
    rng = np.random.default_rng(0)
    media = ["v", "v", "v", "p"]  # three frames of a video, and a photo
    members = "".join(f"{t}_{n}.jpg {t} {t}{m}\n" for t in range(8) for n, m in enumerate(media))
    pairs = [(a, b) for a in range(8) for b in range(a)]
    listed = "".join(f"{a} {b} {int(a // 2 == b // 2)}\n" for a, b in pairs)
    options = [
        "--templates",
        put(tmp_path / "ijbc_face_tid_mid.txt", members),
        "--out",
        tmp_path / "o",
    ]
    imported = run_json(
        "import", "pairs", put(tmp_path / "ijbc_template_pair_label.txt", listed), *options
    )
    vectors = rng.normal(size=(4, 1, 1, 6)) + rng.normal(size=(4, 2, 4, 6))
    ids = [f"{t}_{n}" for t in range(8) for n in range(4)]
    np.savez(tmp_path / "e.npz", ids=ids, embeddings=vectors.reshape(32, 6))
    units = (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).reshape(8, 4, 6)
    pooled = units[:, :3].mean(axis=1) + units[:, 3]
    pooled /= np.linalg.norm(pooled, axis=1, keepdims=True)
    expected = [pooled[a] @ pooled[b] for a, b in pairs]
    reference = fairverify.Reference.read(tmp_path / "o/reference")
    assert read_predictions(tmp_path / "e.npz", reference.template).scores == pytest.approx(
        expected, abs=1e-12
    )
    scored = run_json("score", tmp_path / "e.npz", "--reference", imported["reference"])
    assert scored["bias_positive"] is None and "intervals" not in scored


def simulated(folder, sizes, change):
    """Simulated vectors for groups of so many people, with six images each."""
    person, rng = np.arange(sum(sizes)).repeat(6), np.random.default_rng(0)
    group = np.repeat(list("ABC"), sizes)[person]
    vectors = rng.normal(size=(sum(sizes), 64))[person] + 0.6 * rng.normal(size=(len(person), 64))
    change(vectors, group, rng)
    rows = "".join(f"{n},{person[n]},{group[n]}\n" for n in range(len(person)))
    put(folder / "protocol.json", '{"protected": ["G"], "legitimate": []}')
    labels = put(folder / "a.csv", f"TEMPLATE_ID,SUBJECT_ID,G\n{rows}")
    run_cli("split", labels, "--share", 1, "--pairs", 9000, "--out", folder / "r")
    np.savez(folder / "e.npz", ids=np.arange(len(person)), embeddings=vectors)
    return [folder / "e.npz", "--reference", folder / "r"]


@pytest.mark.parametrize(
    ("people", "words"),
    [
        (2, "G=C\u201d is worst off for misses"),
        (1, "G=C\u201d has the highest rate of misses (100%)"),
    ],
)
def test_the_finding_names_a_tiny_group_that_always_fails(people, words, tmp_path):
    def scramble(vectors, group, rng):
        vectors[group == "C"] = rng.normal(size=(6 * people, 64))

    command = ["score", *simulated(tmp_path, [60, 60, people], scramble), "--details"]
    assert words in " ".join(run_cli(*command).stdout.split())
    run_cli(*command, "--require", "rates.highest_over_lowest.fnmr<5", status=1)
    run_cli(*command, "--threshold", 9, "--require", "rates.p_value.fmr>0.05", status=1)


def test_one_person_under_two_ids_is_found_beyond_the_listed_pairs(tmp_path):
    def double(vectors, *_):
        vectors[-6:] = vectors[:6]  # in another group, so that no listed pair joins them

    suspects = run_json("suspects", *simulated(tmp_path, [30, 30, 30], double))
    assert [row["people"] for row in suspects["people"]] == [["0", "89"]]
    assert [row["same_person"] for row in suspects["duplicates"][:6]] == [False] * 6


def npy_with(header):
    text = header.encode() + b"\n"
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text + b"\xff" * 64


@pytest.mark.parametrize("key", ["ids", "fairverify"])
@pytest.mark.parametrize(
    "header",
    [
        "{'descr': '<U2', 'fortran_order': False, 'shape': (4,)}",
        "{'descr': '>U2', 'fortran_order': False, 'shape': ()}",
        "{'descr': [('a', '<U1')], 'fortran_order': False, 'shape': ()}",
        "{'descr': '<f8', 'fortran_order': False, 'shape': (True,)}",
        "{'descr': '<f8', ",
        "{[]: 1}",
        "-" * 5000 + "1",
    ],
    ids=lambda header: header[:20],
)
def test_a_damaged_array_is_refused(key, header, phase, tmp_path):
    with zipfile.ZipFile(saved(tmp_path / "e.npz", phase[1])) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    path = put(tmp_path / "bad.npz", zipped(members | {f"{key}.npy": npy_with(header)}))
    with pytest.raises(fairverify.SubmissionError, match=r"bad\.npz.*[Ss]ave it"):
        fairverify.score(path, phase[0])


@pytest.mark.parametrize(
    ("change", "is_valid"),
    [
        (lambda parts, whole: parts, True),
        (lambda parts, whole: parts | {"notes.txt": "x", "metadata": ""}, True),
        (lambda parts, whole: {"embeddings.npy": "a stray file", "embeddings.npz": whole}, True),
        (lambda parts, whole: parts | {"offset.npy": parts["embeddings.npy"]}, False),
        (lambda parts, whole: {"embeddings.npy": parts["embeddings.npy"]}, False),
        (lambda parts, whole: {f"inner/{name}": data for name, data in parts.items()}, False),
    ],
)
def test_the_platform_agrees_on_an_npz_renamed_zip(change, is_valid, phase, tmp_path):
    reference, path = phase[0], saved(tmp_path / "e.npz", phase[1])
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    members, status = change(parts, path.read_bytes()), int(not is_valid)
    upload = put(tmp_path / "upload.zip", zipped(members))
    run_json("validate", upload, "--template", reference / "pairs.csv", status=status)
    assert run(platform_input(tmp_path / "in", reference, members), tmp_path) == status
    if is_valid:
        accuracy = fairverify.score(path, reference).accuracy
        assert f"accuracy: {accuracy:.10f}" in (tmp_path / "scores.txt").read_text()
