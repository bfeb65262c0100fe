"""An import that is killed at any write leaves nothing that its next run does not clear."""

import os

import numpy as np
import pytest

from fairverify import FairverifyError
from fairverify.io.outputs import atomic_file, atomic_folder
from support import killed, put, run_cli, zipped

PHOTOS = [f"{name}/{name}_000{n}.jpg" for name in ("ann", "bea", "col", "dan") for n in (1, 2)]
BY_SEX = ["--protected", "sex"]
IMPORTS = {
    "trials": ["trials.csv", "--subjects", "people.csv", *BY_SEX, "--out", "out"],
    "folder": ["photos", "--labels", "people.csv", *BY_SEX, "--out", "out"],
    "lfw": ["lfw", "--out", "out"],
    "embeddings": ["vectors.npy", "--ids", "ids.txt", "--out", "out/e[1].npz"],
}


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / "home"
    put(folder / "people.csv", "person,sex\nann,f\nbea,f\ncol,m\ndan,m\n")
    pairs = [(a, b, int(a[:3] == b[:3])) for a in PHOTOS for b in PHOTOS if a < b]
    rows = (f"{a},{b},{0.1 + 0.8 * is_mated},{is_mated}\n" for a, b, is_mated in pairs)
    put(folder / "trials.csv", "ref_file,com_file,sc,lab\n" + "".join(rows))
    for photo in PHOTOS:
        put(folder / "photos" / photo, photo)
    put(folder / "ids.txt", "\n".join(PHOTOS))
    np.save(folder / "vectors.npy", np.random.default_rng(0).normal(size=(8, 16)))
    put(folder / "lfw/lfw.zip", zipped({photo: photo for photo in PHOTOS}))
    put(folder / "lfw/female_names.txt", "\n".join(photo[4:] for photo in PHOTOS[:4]))
    put(folder / "lfw/male_names.txt", "\n".join(photo[4:] for photo in PHOTOS[4:]))
    header = "name,White,Black,Asian,Indian,Eyeglasses,Sunglasses,Senior\n"
    put(folder / "lfw/lfw_att_73.csv", header + "".join(f"{p},1,0,0,0,0,0,0\n" for p in PHOTOS))
    return folder


def contents(folder):
    return {p.relative_to(folder): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("kind", IMPORTS)
def test_a_kill_at_any_write(kind, exists, home, tmp_path, monkeypatch):
    if exists:
        (home / "out").mkdir()
    words, copies = ["import", kind, *IMPORTS[kind]], tmp_path / "copies"
    *cut, whole = killed(home, copies, *words)
    unfinished = [copy for copy in cut if contents(copy) != contents(whole)]
    assert any(contents(copy) != contents(home) for copy in unfinished)
    for copy in unfinished:
        monkeypatch.chdir(copy)
        run_cli(*words)
        assert contents(copy) == contents(whole), copy.name


def test_a_users_file_beside_half_an_output_is_kept(tmp_path, monkeypatch):
    def cut_short():
        with atomic_folder(tmp_path) as draft:
            put(draft / "ours.csv", "")
            monkeypatch.setattr("pathlib.Path.rename", None)

    with pytest.raises(TypeError):
        cut_short()
    put(tmp_path / "theirs.csv", "work")
    with pytest.raises(FairverifyError, match="not an empty folder"):
        cut_short()
    assert (tmp_path / "theirs.csv").read_text() == "work"


def test_only_the_drafts_of_the_same_file_are_cleared(tmp_path):
    with atomic_file(tmp_path / "a.b.csv") as longer, atomic_file(tmp_path / "a.zip") as other:
        put(longer, "1")
        put(other, "2")
        with atomic_file(tmp_path / "a.csv") as draft:
            put(draft, "3")
    assert sorted(os.listdir(tmp_path)) == ["a.b.csv", "a.csv", "a.zip"]
