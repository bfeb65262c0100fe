"""`import embeddings`: each way in which people save vectors gives the same file."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from known_pairs import PEOPLE, TABLE, advice, imported, refused, write

import fairverify
from support import put, run_cli

IDS = [f"{person}/{n}.jpg" for person in PEOPLE for n in (1, 2, 3)]
VECTORS = np.random.default_rng(0).normal(size=(len(IDS), 6)).round(4)
VECTORS[:, -1] = 0  # a dead unit is still part of the vector
FRAME, LABELS = pd.DataFrame(VECTORS), np.arange(len(IDS)) // 3


def lines(form, ids=IDS):
    rows = (
        form.format(name, " ".join(map(str, row)), n // 3)
        for n, (name, row) in enumerate(zip(ids, VECTORS, strict=True))
    )
    return put(Path("v.txt"), "\n".join([*rows, ""]))


def table(frame, **options):
    frame.to_csv("v.csv", **options)
    return "v.csv"


def array(ids):
    np.save("v.npy", VECTORS)
    return ["v.npy", "--ids", put(Path("ids.txt"), "\n".join(ids))]


def shards():
    np.save("a.npy", VECTORS[:9]), np.save("b.npy", VECTORS[9:, None]), np.save("ids.npy", IDS)
    return ["a.npy", "b.npy", "--ids", "ids.npy"]


def archive():
    np.savez("v.npz", feats=VECTORS, paths=IDS, labels=LABELS)
    return ["v.npz"]


WAYS = {
    "magface": lambda: [lines("{} {} ")],
    "with a label": lambda: [lines("{0} {2} {1}")],
    "with one label for all": lambda: [lines("{} {} -1")],
    "ids as a Series": lambda: array([",0", *(f"{n},{name}" for n, name in enumerate(IDS))]),
    "with a box": lambda: [lines("{} 10 20 110 140 {}")],
    "digits in the titles": lambda: [table(FRAME.add_prefix("fc7_").set_axis(IDS).assign(q=20.5))],
    "numbered titles and a label": lambda: [table(pd.DataFrame(np.c_[VECTORS, LABELS], IDS))],
    "numbered titles and a path": lambda: [
        table(pd.DataFrame([[n, *v] for n, v in zip(IDS, VECTORS, strict=True)]), index=False)
    ],
    "a tab and commas": lambda: [
        put(
            Path("v.tsv"),
            "".join(f"{n}\t{','.join(map(str, v))}\n" for n, v in zip(IDS, VECTORS, strict=True)),
        )
    ],
    "printed lists": lambda: [
        put(
            Path("v.txt"), "".join(f"{n} {v.tolist()}\n" for n, v in zip(IDS, VECTORS, strict=True))
        )
    ],
    "spaces in a cell": lambda: [
        table(
            pd.DataFrame({"x": 3.5, "y": 2.5, "v": [" ".join(map(str, v)) for v in VECTORS]}, IDS)
        )
    ],
    "ids with people": lambda: array(f"{name} P{n // 3}" for n, name in enumerate(IDS)),
    "kaldi": lambda: [lines("{}  [ {} ]")],
    "pandas": lambda: [table(FRAME.set_axis(IDS))],
    "pandas with a counter": lambda: [
        table(FRAME.add_prefix("e").assign(path=IDS, person=LABELS, quality=0.5))
    ],
    "decimal commas": lambda: [table(FRAME.set_axis(IDS), sep=";", decimal=",")],
    "no header": lambda: [table(FRAME.assign(n=LABELS, path=IDS), header=False)],
    "a list in a cell": lambda: [table(pd.DataFrame({"path": IDS, "vector": VECTORS.tolist()}))],
    "openface": lambda: [
        table(FRAME, header=False, index=False),
        *array(f"{n // 3},{name}" for n, name in enumerate(IDS))[1:],
    ],
    "a counter and ids": lambda: [table(FRAME, header=False), *array(IDS)[1:]],
    "an array": lambda: array(IDS),
    "ids under a header": lambda: array(["path", *IDS]),
    "ids with labels": lambda: array(f"{name} {n // 3}" for n, name in enumerate(IDS)),
    "shards": shards,
    "an npz": archive,
}


def converted(*words):
    Path("e.npz").unlink(missing_ok=True)
    imported("embeddings", *words, out="e.npz")
    loaded = fairverify.Embeddings.load("e.npz")
    assert np.array_equal(loaded.vectors, VECTORS)
    return loaded.ids


@pytest.mark.parametrize("way", WAYS)
def test_each_way_gives_the_same_vectors(way):
    assert converted(*WAYS[way]()) == IDS


def test_paths_with_spaces():
    ids = [f"My Photos/{name}" if n % 5 else name for n, name in enumerate(IDS)]
    assert converted(lines("{} {}", ids)) == ids == converted(*array(ids))
    ids = [f"P{n // 3} Doe/{n}.jpg" for n in range(len(IDS))]
    assert converted(lines("{} {}", ids)) == ids == converted(*array(ids))


def test_a_file_for_each_image():
    for name, vector in zip(ids := [f"p/{n:02}" for n in range(len(IDS))], VECTORS, strict=True):
        put(Path("in/p/notes.txt"), "")
        np.save(f"in/{name}.npy", vector)
    assert converted("in") == ids


@pytest.mark.parametrize("way", ["magface", "pandas", "openface", "an array", "an npz"])
def test_score_and_evaluate_point_to_the_command(way):
    path, reference = WAYS[way]()[0], imported("pairs", write("{a} {b} {l}"), *TABLE)["reference"]
    assert (
        "fairverify import embeddings"
        in run_cli("score", path, "--reference", reference, status=1).stderr
    )
    labels = ["--labels", "people.csv", "--by", "sex"]
    status = 1 if way == "an npz" else 2
    assert (
        "fairverify import embeddings" in run_cli("evaluate", path, *labels, status=status).stderr
    )


def test_ids_that_could_be_a_counter_or_two_columns_need_a_key():
    error = refused("embeddings", table(FRAME), out="e.npz")
    assert converted("v.csv", *advice(error, "--key")[0]) == list(map(str, range(len(IDS))))
    error = refused(
        "embeddings", table(FRAME.assign(old=IDS[::-1], new=IDS), index=False), out="x.npz"
    )
    assert converted("v.csv", *advice(error, "--key")[1]) == IDS


def damaged(row, old, new):
    rows = lines("{} {}").read_text().splitlines()
    rows[row] = rows[row].replace(old, new)
    return [put(Path("v.txt"), "\n".join(rows))]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (lambda: array(IDS[1:]), "35 ids, for 36 vectors"),
        (lambda: array(IDS)[:1], "with --ids"),
        (lambda: [write("{a} {b}")], "no vectors"),
        (lambda: array(name.partition("/")[2] for name in IDS), "3 ids repeated"),
        (lambda: damaged(0, f" {VECTORS[0, 2]}", ""), "line 1 has 5 numbers"),
        (lambda: damaged(7, f"{VECTORS[7, 3]}", "oops"), "line 8 has 'oops'"),
        (lambda: [table(FRAME.set_axis(IDS).replace(VECTORS[0, 1], np.nan))], "line 2 has ''"),
        (lambda: [put(Path("v.pkl"), pickle.dumps(VECTORS))], "never loaded"),
        (lambda: [write("{a},{b},{s}", "a,b,score")], "no columns of numbers"),
    ],
)
def test_what_is_refused(words, message):
    assert message in refused("embeddings", *words(), out="e.npz")


def test_a_row_with_no_vector_is_kept_and_named():
    summary = imported(
        "embeddings", table(FRAME.set_axis(IDS).reindex([*IDS, "lost.jpg"])), out="e.npz"
    )
    assert summary["used"] == 37 and "'lost.jpg'" in summary["warnings"][0]
    assert summary["warning_codes"] == ["no-usable-vector"]
    assert "--force" in run_cli("import", "embeddings", "v.csv", "--out", "e.npz", status=2).stderr


@pytest.mark.parametrize("boxes", [{"box": "[0, 3, 40, 50]"}, {"x1": 0.5, "x2": 0.25}])
def test_two_things_that_could_be_the_vector(boxes):
    error = refused(
        "embeddings", table(FRAME.add_prefix("e").set_axis(IDS).assign(**boxes)), out="e.npz"
    )
    assert ["--vector", "e0"] in advice(error, "--vector")
    assert converted("v.csv", "--vector", "e0") == IDS


def test_a_list_of_ids_may_not_reorder_a_tables_own():
    words = [table(FRAME.set_axis(IDS)), *array(IDS[::-1])[1:]]
    assert "in another order" in refused("embeddings", *words, out="e.npz")
    assert converted("v.csv", *array(IDS)[1:]) == IDS


def test_a_column_that_would_outweigh_the_vector_needs_a_range():
    without, _ = advice(refused("embeddings", lines("{} 20.5 {}"), out="e.npz"), "--vector")
    assert converted("v.txt", *without) == IDS


def test_titles_that_show_no_vector_need_a_range():
    frame = FRAME.set_axis(list("abcdef"), axis=1).set_axis(IDS).assign(confidence=0.9)
    assert "--vector FIRST:LAST" in refused("embeddings", table(frame), out="e.npz")
    assert converted("v.csv", "--vector", "a:f") == IDS


@pytest.mark.parametrize("form", ["Lee, Ann/{}.jpg", "IMG {}"])
def test_ids_with_commas_and_numbers_stay_whole(form):
    ids = list(map(form.format, range(len(IDS))))
    assert converted(*array(ids)) == ids
