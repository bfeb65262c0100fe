"""Known pairs in each layout, damaged. An import gives the right pairs or refuses."""

import pickle
import random
import shutil
from pathlib import Path

import pandas as pd
import pytest
from known_pairs import FORMS, OTHERS, Written, damages, right_pairs, run_import

from support import put, run_cli

EVERY = [*FORMS, *OTHERS]


@pytest.mark.parametrize("form", EVERY, ids=[f"{n} {form.layout}" for n, form in enumerate(EVERY)])
def test_a_damaged_list_gives_the_right_pairs_or_none(form):
    made, pairs = run_import(form, Written.of(form), *form.asked)
    assert (made["read_as"]["format"], pairs) == (form.layout, right_pairs(form))
    rng, every = random.Random(EVERY.index(form)), dict(damages(form))
    names = [name for name in every if name == "headless " or name.startswith("blank 0")]
    for kind in ("moved", "counter", "blank"):
        damaged = [name for name in every if kind in name]
        names += rng.sample(damaged, min(len(damaged), 4))
    # With no header, only --format lets a list in, so each damage is tried under it.
    bare = [name for name in every if not every[name].header and "blank" not in name]
    cases = [(name, rng.random() < 0.3) for name in names] + [(name, True) for name in bare]
    for name, is_asked in cases:
        made, pairs = run_import(form, every[name], *("--format", form.layout) * is_asked)
        assert pairs in (None, right_pairs(form)), (name, is_asked)
        assert pairs or made["error"].startswith(("list.txt", "people.csv", "The table", "Neither"))


def cfp():
    lists = {
        f"Pair_list_{pose[0].upper()}.txt": [
            [str(n), f"../Images/{n:03}/{pose}/01.jpg"] for n in range(1, 13)
        ]
        for pose in ("frontal", "profile")
    }
    same, other = (
        [[str(n), str((n + step - 1) % 12 + 1)] for n in range(1, 13)] for step in (0, 5)
    )
    files = lists | {"Split/FP/01/same.txt": same, "Split/FP/01/diff.txt": other}
    return files, ["pairs", "in/Split/FP"]


def pyeer(*more):
    genuine, impostor = (
        [[str(n)] for n in side] for side in ([9, 7, 8, 3, 6, 9], [4, 1, 5, 0, 2, 1, 3])
    )
    return {"genuine.txt": genuine, "impostor.txt": impostor}, ["trials", "in", *more]


def pairs_from(files, words):
    shutil.rmtree("o", ignore_errors=True)
    for name, rows in files.items():
        put(Path("in", name), Written([], rows).text("," if "Split" in name else " "))
    try:
        run_cli("import", *words, "--out", "o")
    except AssertionError:
        run_cli("import", *words, "--out", "o", status=2)
        return None
    return pd.read_csv(
        "o/predictions.csv" if "trials" in words else "o/reference/pairs.csv"
    ).values.tolist()


@pytest.mark.parametrize(
    "made",
    [cfp(), pyeer("--format", "pyeer"), pyeer("--format", "pyeer-histogram")],
    ids=["cfp", "pyeer", "histogram"],
)
def test_layouts_of_several_files(made):
    files, words = made
    right = pairs_from(files, words)
    assert right
    for name, rows in files.items():
        clean, width = Written([], rows), len(rows[0])
        broken = [clean.counted(place, 1, "") for place in range(width + 1)]
        broken += [clean.blanked(row, place) for row in (0, 3) for place in range(width)]
        # Nothing in CFP's rows of two numbers could show that they changed places.
        broken += [clean.moved(0, 1)] * name.startswith("Pair_list")
        for damaged in broken:
            assert pairs_from(files | {name: damaged.rows}, words) in (None, right), (
                name,
                damaged.rows[:4],
            )


def test_a_damaged_pickle_is_read_or_refused_in_words():
    clean, rng = (
        pickle.dumps(([b"\xff\xd8\xff%d" % n for n in range(4)], [True, False])),
        random.Random(0),
    )
    statuses = set()
    for _ in range(60):
        data = bytearray(clean)
        data[rng.randrange(len(data))] = rng.randrange(256)
        put(
            Path("x.bin"),
            bytes(data[: rng.choice([len(data), len(data), rng.randrange(len(data))])]),
        )
        statuses.add(pairs_from({}, ["pairs", "x.bin"]) is None)
    assert statuses == {True, False}
