"""`import embeddings`: classes, totals, people with no file names, and binary forms."""

import os
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from known_pairs import PEOPLE, TABLE, advice, imported, refused, write

import fairverify
from fairverify.importing import vectors as importer
from support import put, run_cli

torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")
pytest.importorskip("pyarrow")

NAMES = [person for person in PEOPLE for _ in range(3)]
CLASSES = np.arange(len(NAMES)) // 3
IDS = [f"{person}/{n % 3}.jpg" for n, person in enumerate(NAMES)]
# Odd multiples of 1/128 are exact in bfloat16 and in text, and none is whole.
VECTORS = (2 * np.random.default_rng(0).integers(-64, 64, (len(IDS), 12)) + 1) / 128
TENSOR = torch.tensor(VECTORS, dtype=torch.float32)
FRAME = pd.DataFrame(VECTORS, pd.Index(IDS, name="path")).add_prefix("e")


def hdf5(arrays, name="v.h5"):
    with h5py.File(name, "w") as file:
        file.update(arrays)
    return name


def pt(content, **options):
    torch.save(content, "v.pt", **options)
    return "v.pt"


def safe(tensors):
    safetensors.save_file(
        {name: tensor.clone() for name, tensor in tensors.items()}, "v.safetensors"
    )
    return "v.safetensors"


def parquet(frame, name="v.parquet"):
    frame.to_parquet(name)
    return name


def csv(frame, name="v.csv", **options):
    frame.to_csv(name, **options)
    return name


def npy(values, name="v.npy"):
    np.save(name, values)
    return name


def npz(*arrays, **named):
    np.savez("v.npz", *arrays, **named)
    return "v.npz"


def listed(names=IDS):
    return ["--ids", put(Path("ids.txt"), "\n".join(map(str, names)))]


def converted(*words, vectors=VECTORS):
    """The ids, and the command's JSON."""
    Path("e.npz").unlink(missing_ok=True)
    summary = imported("embeddings", *words, out="e.npz")
    loaded = fairverify.Embeddings.load("e.npz")
    assert np.array_equal(loaded.vectors, vectors, equal_nan=True)
    return loaded.ids, summary


def error_of(*words):
    return refused("embeddings", *words, out="x.npz")


BARE = {  # each saves one matrix, and no ids
    "npy": npy,
    "npz": npz,
    "hdf5": lambda values: hdf5({"run/x": values}),
    "torch": lambda values: pt(torch.tensor(values)),
    "safetensors": lambda values: safe({"x": torch.tensor(values)}),
    "parquet": lambda values: parquet(pd.DataFrame(values).rename(columns=str)),
    "text": lambda values: csv(pd.DataFrame(values), header=False, index=False),
}
NAMED = {
    "hdf5 with bytes": lambda: hdf5({"x": VECTORS, "paths": np.array(IDS, "S")}),
    "hdf5 with groups": lambda: hdf5(
        {"a/x": VECTORS, "b/paths": IDS, "b/y": CLASSES, "n": 3}, "V.HDF5"
    ),
    "hdf5 by image": lambda: hdf5(dict(zip(IDS, VECTORS, strict=True))),
    "npz by image": lambda: npz(**dict(zip(IDS, VECTORS, strict=True))),
    "npz with a column of classes": lambda: npz(x=VECTORS, y=CLASSES[:, None], paths=IDS),
    "torch dict": lambda: pt({"x": TENSOR, "paths": tuple(IDS), "y": CLASSES.tolist(), "epoch": 3}),
    "torch pair": lambda: pt([IDS, TENSOR]),
    "torch list of rows": lambda: pt({"x": list(TENSOR[:, None].bfloat16()), "paths": IDS}),
    "torch by image": lambda: pt(dict(zip(IDS, TENSOR[:, None], strict=True))),
    "torch bfloat16": lambda: pt({"x": TENSOR.bfloat16().requires_grad_(), "paths": IDS}),
    "safetensors by image": lambda: safe(dict(zip(IDS, TENSOR.bfloat16(), strict=True))),
    "parquet with an index": lambda: parquet(FRAME.assign(quality=0.5, person=NAMES)),
    "parquet with an unnamed index": lambda: parquet(FRAME.rename_axis(None).astype("float32")),
    "parquet with lists": lambda: parquet(pd.DataFrame({"v": list(VECTORS), "path": IDS})),
    "parquet that was filtered": lambda: parquet(FRAME.reset_index().set_axis([5, *range(7, 42)])),
}


@pytest.mark.parametrize("form", NAMED)
def test_each_form_gives_each_image_its_vector(form):
    imported("embeddings", NAMED[form](), out="e.npz")
    loaded = fairverify.Embeddings.load("e.npz")
    assert sorted(loaded.ids) == sorted(IDS)
    assert np.array_equal(loaded.select(IDS).vectors, VECTORS)


@pytest.mark.parametrize("form", BARE)
@pytest.mark.parametrize("is_first", [True, False])
def test_a_column_of_classes_is_no_part_of_the_vector(form, is_first):
    path = BARE[form](np.c_[CLASSES, VECTORS] if is_first else np.c_[VECTORS, CLASSES])
    for options in ([], ["--vector", "2:13" if is_first else "1:12"]):
        ids, summary = converted(path, *listed(), *options)
        assert ids == IDS
        assert summary["read_as"]["unused"] == ["column 1" if is_first else "column 13"]
        assert converted(path, *options)[0] == [f"{n // 3}/{n % 3 + 1}" for n in range(len(IDS))]


def test_a_class_in_a_list_is_no_part_of_the_vector():
    frame = pd.DataFrame({"path": IDS, "v": np.c_[VECTORS, CLASSES].tolist()})
    assert converted(parquet(frame))[1]["read_as"]["unused"] == ["whole numbers at an end of v"]


@pytest.mark.parametrize("form", BARE)
def test_no_option_is_ignored(form):
    path = BARE[form](VECTORS)
    converted(path, *listed(), "--vector", "3:7", vectors=VECTORS[:, 2:7])
    assert "absent" in error_of(path, *listed(), "--vector", "absent")
    assert "absent" in error_of(path, "--key", "absent")
    assert "absent" in error_of(path, "--ids", npy(IDS, "ids.npy"), "--key", "absent")
    for ends in ("1:13", "7:3"):
        error_of(path, *listed(), "--vector", ends)
    assert "35 ids, for 36" in error_of(path, *listed(IDS[1:]))


def test_options_apply_to_a_file_for_each_image_and_to_lines_with_commas():
    Path("in").mkdir()
    for n, vector in enumerate(VECTORS):
        npy(vector, f"in/{n:02}.npy")
    rows = (f"{n} {','.join(map(str, v))}\n" for n, v in zip(IDS, VECTORS, strict=True))
    for source, ends in (("in", "2:5"), (put(Path("v.txt"), "".join(rows)), "3:6")):
        converted(source, "--vector", ends, vectors=VECTORS[:, 1:5])
        assert "absent" in error_of(source, "--key", "absent")


def test_whole_numbers_that_belong_to_the_vector_stay():
    quantised = (VECTORS * 128).astype(np.int8)
    converted(npy(quantised), *listed(), vectors=quantised)
    first, second = np.r_[1, VECTORS[0]], np.r_[0.5, VECTORS[1]]
    converted(npy(first, "a.npy"), npy(second, "b.npy"), vectors=[first, second])


def test_an_outsized_column_and_a_choice_of_arrays():
    path = hdf5({"boxes": VECTORS[:, :4], "x": np.c_[VECTORS, CLASSES + 20.5], "paths": IDS})
    assert advice(error_of(path), "--vector") == [["--vector", "boxes"], ["--vector", "x"]]
    assert "--vector 1:12" in error_of(path, "--vector", "x")
    assert ["--vector", "x:1:12"] in advice(error_of(path, "--vector", "1:12"), "--vector")
    assert converted(path, "--vector", "x:1:12")[0] == IDS


@pytest.mark.parametrize("save", [csv, parquet])
def test_tables_are_joined_by_title(save):
    first, second = csv(FRAME[:20], "a.csv"), f"b.{save.__name__}"
    assert converted(first, save(FRAME[20:].sort_index(axis=1), second))[0] == IDS
    others = FRAME[20:].rename(columns={"e3": "e12"})
    assert "titles" in error_of(first, save(others, second))
    assert "titles" in error_of(first, csv(FRAME[20:], "c.csv", header=False))


@pytest.mark.parametrize("word", ["Total", "TOTAL:", "Sum", "mean", "Grand Total", "Average"])
@pytest.mark.parametrize("save", [csv, parquet, lambda frame: csv(frame, header=False, sep="\t")])
def test_a_row_of_totals_is_left_out_and_counted(word, save):
    frame = FRAME.assign(e12=CLASSES.astype(float))
    frame.loc[word] = frame.mean() if word in ("mean", "Average") else frame.sum()
    ids, summary = converted(save(frame))
    assert ids == IDS and summary["left_out"] == {"totals": 1}


def test_a_person_may_be_named_sum():
    assert converted(npz(VECTORS, ["Sum"] * 3 + NAMES[3:]))[0][:3] == ["Sum/1", "Sum/2", "Sum/3"]


@pytest.mark.parametrize(
    "words",
    [
        lambda: [npz(VECTORS, NAMES)],
        lambda: [npy(VECTORS), *listed(NAMES)],
        lambda: [npy(VECTORS), "--ids", npy(NAMES, "label_strings.npy")],
        lambda: [csv(FRAME.assign(person=NAMES), index=False)],
        lambda: [parquet(FRAME.set_axis(NAMES))],
        lambda: [pt((TENSOR, NAMES))],
        lambda: [hdf5({"x": VECTORS, "who": NAMES, "y": CLASSES}), "--key", "who"],
        lambda: [csv(FRAME.set_axis(NAMES)[:20], "a.csv"), csv(FRAME.set_axis(NAMES)[20:])],
    ],
)
def test_people_with_no_file_names_lead_on_to_evaluate(words):
    ids, summary = converted(*words())
    assert ids == [f"{person}/{n % 3 + 1}" for n, person in enumerate(NAMES)]
    assert summary["read_as"]["person"] and "PERSON/1" in summary["read_as"]["key"]
    labels = ["--labels", "people.csv", "--by", "sex"]
    by_people = run_cli("evaluate", "e.npz", *labels).stdout
    converted(csv(FRAME))
    assert by_people == run_cli("evaluate", "e.npz", *labels).stdout


def test_repeats_that_are_not_people():
    bare = FRAME.set_axis([f"img{n}" for n in range(len(IDS))])
    assert "repeated" in error_of(csv(bare, "a.csv"), csv(bare))
    assert "1 id repeated" in error_of(csv(bare.rename({"img1": "img0"})))
    assert "repeated" in error_of(csv(pd.concat([FRAME, FRAME])))
    assert "repeated" in error_of(npz(VECTORS, [""] * 3 + NAMES[3:]))
    error = error_of(npz(x=VECTORS, sex=["F", "M"] * 18, y=CLASSES))
    assert advice(error, "--key") == [["--key", "sex"], ["--key", "y"]]


def test_rows_that_are_there_twice_are_not_people():
    bare = FRAME.set_axis([f"img{n}" for n in range(len(IDS))])
    assert "10 ids repeated" in error_of(csv(pd.concat([bare, bare[:10]])))
    assert "ids-are-people" in converted(npz(VECTORS, NAMES))[1]["warning_codes"]


def test_each_table_may_have_its_row_of_totals():
    parts = [pd.concat([part, part.sum().to_frame("Total").T]) for part in (FRAME[:9], FRAME[9:])]
    files = (csv(part.rename_axis("path"), f"{n}.csv") for n, part in enumerate(parts))
    assert converted(*files)[0] == IDS


def test_coarse_steps_are_no_column_of_classes():
    values = VECTORS.copy()
    values[:, -1] = np.resize([1, -1, 1, 0.5], len(values))
    assert converted(npy(values), *listed(), vectors=values)[0] == IDS


def test_a_list_of_nan_in_parquet_is_a_failed_photo():
    values = np.vstack([VECTORS[:-1], np.full(12, np.nan)])
    assert (
        converted(parquet(pd.DataFrame({"id": IDS, "v": list(values)})), vectors=values)[0] == IDS
    )


def test_a_long_parquet_table_with_a_missing_vector():
    values = np.tile(VECTORS, (70, 1))
    cells, ids = [*values[:-1], None], [f"p/{n}.jpg" for n in range(len(values))]
    values[-1] = np.nan
    assert converted(parquet(pd.DataFrame({"id": ids, "v": cells})), vectors=values)[0] == ids


class Acts:
    def __reduce__(self):
        return os.mkdir, ("acted",)


def test_no_pickle_is_run(monkeypatch):
    assert "pickle" in error_of(pt({"x": TENSOR, "more": Acts()})) and not Path("acted").exists()
    with h5py.File(hdf5({"df/block0_values": VECTORS, "df/axis1": range(36)}), "a") as file:
        file["df"].attrs["pandas_type"] = b"frame"
    assert "to_parquet" in error_of("v.h5")
    path = pt(TENSOR)
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.5.1"))
    assert 'pip install "torch>=2.6"' in error_of(path, *listed())


@pytest.mark.parametrize(
    ("form", "library"),
    [("parquet", "pyarrow"), ("torch", "torch"), ("safetensors", "safetensors"), ("hdf5", "h5py")],
)
def test_a_missing_library_gives_the_install_command(form, library, monkeypatch):
    def absent(name):
        raise ModuleNotFoundError(name=name.partition(".")[0])

    monkeypatch.setattr(importer, "import_module", absent)
    assert f'pip install "{library}"' in error_of(BARE[form](VECTORS))


@pytest.mark.parametrize("form", ["hdf5", "torch", "safetensors", "parquet"])
def test_files_that_are_cut_short_or_too_large(form, monkeypatch):
    path = Path(BARE[form](VECTORS))
    with monkeypatch.context() as patch:
        patch.setattr(importer, "ARRAY_BYTES", 1000)
        assert "over the limit of 1,000" in error_of(path, *listed())
    path.write_bytes(path.read_bytes()[:-200])
    assert error_of(path, *listed()).startswith(f"{path}: it cannot be read as {path.suffix}")


def test_a_small_file_that_declares_a_huge_array():
    with h5py.File("v.h5", "w") as file:
        file.create_dataset("x", (10**9, 512), "f4", chunks=True)
    assert "over the limit" in error_of("v.h5")
    assert "over the limit" in error_of(pt(TENSOR[:1].bfloat16().expand(10**9, -1)))


@pytest.mark.parametrize("form", [form for form in BARE if form != "npz"])
def test_load_points_to_the_command(form):
    with pytest.raises(fairverify.SubmissionError, match=r"not an \.npz.*import embeddings"):
        fairverify.Embeddings.load(path := BARE[form](VECTORS))
    words = ["--train", path, "--annotations", "people.csv", "--out", "m.npz"]
    assert "import embeddings" in run_cli("mitigate", path, *words, status=1).stderr


@pytest.mark.parametrize("form", ["hdf5", "torch", "safetensors", "parquet"])
def test_the_other_commands_point_to_it(form):
    path, reference = (
        BARE[form](VECTORS),
        imported("pairs", write("{a} {b} {l}"), *TABLE)["reference"],
    )
    for words, status in [
        (["score", path, "--reference", reference], 1),
        (["validate", path, "--template", put(Path("t.csv"), "TEMPLATE_ID\na\nb\n")], 1),
        (["evaluate", path, "--labels", "people.csv", "--by", "sex"], 2),
    ]:
        assert "fairverify import embeddings" in run_cli(*words, status=status).stderr


@pytest.mark.parametrize("save", [csv, parquet])
def test_titles_that_are_numbers_in_another_order(save):
    frame = FRAME.rename(columns=lambda title: title[1:])
    second = save(frame[20:].sort_index(axis=1), f"b.{save.__name__}")
    assert converted(csv(frame[:20]), second)[0] == IDS


@pytest.mark.parametrize("total", [np.sum, np.mean])
def test_a_row_of_totals_under_any_name_or_none(total):
    table = np.column_stack([VECTORS, CLASSES])
    frame = pd.concat([FRAME, pd.DataFrame([total(VECTORS, 0).round(4)], ["All"], FRAME.columns)])
    assert converted(csv(frame.rename_axis("path")))[1]["left_out"] == {"totals": 1}
    assert len(converted(npy(np.vstack([table, table.sum(axis=0)])))[0]) == len(IDS)


def test_a_failed_photo_neither_hides_a_total_nor_makes_one():
    stand_in, centred, lost = VECTORS.copy(), VECTORS - VECTORS[:-1].mean(axis=0), VECTORS.copy()
    stand_in[0], centred[-1], lost[3] = -999, 0, np.nan
    for values in stand_in, centred:
        assert converted(npy(values), *listed(), vectors=values)[0] == IDS
    frame = pd.DataFrame(lost, IDS).rename_axis("path")
    frame.loc["All"] = frame.sum()
    assert converted(csv(frame), vectors=lost)[1]["left_out"] == {"totals": 1}


def test_a_total_below_many_failed_photos():
    values = np.vstack([np.full((100, 12), np.nan), VECTORS])
    frame = pd.DataFrame(values, [f"p/{n}.jpg" for n in range(len(values))]).rename_axis("path")
    frame.loc["All"] = frame.sum()
    np.savez("v.npz", ids=list(frame.index), embeddings=frame.to_numpy())
    assert converted("v.npz", vectors=values)[1]["left_out"] == {"totals": 1}


def test_parquet_as_pandas_and_hugging_face_write_it():
    bare = FRAME.reset_index(drop=True)
    shuffled = bare.assign(person=NAMES).sample(frac=1, random_state=0)
    assert ["--key", "person"] in advice(error_of(parquet(shuffled)), "--key")
    assert converted(parquet(bare.assign(id=list(map(str.encode, IDS)))))[0] == IDS
    photos = [{"bytes": b"\xff\xd8\0", "path": name} for name in IDS]
    assert converted(parquet(bare.assign(image=photos, label=CLASSES)))[0] == IDS


@pytest.mark.parametrize("are_the_same", [False, True])
def test_files_with_the_same_class_numbers(are_the_same):
    rng, files = np.random.default_rng(0), ["a.npz", "b.npz"]
    for file in files:
        homes = np.random.default_rng(are_the_same or ord(file[0])).normal(size=(12, 64))
        session = 0.7 * rng.normal(size=(12, 64))
        np.savez(file, x=(homes + session)[CLASSES] + 0.2 * rng.normal(size=(36, 64)), y=CLASSES)
    if are_the_same:
        assert "ids-are-people" in imported("embeddings", *files, out="e.npz")["warning_codes"]
    else:
        assert "people who look different" in error_of(*files)


def test_a_frame_whose_index_has_the_ids_in_another_order():
    with pytest.raises(fairverify.FairverifyError, match="another order"):
        fairverify.Embeddings(IDS, FRAME[::-1])
