"""Programs that follow the current release's docs keep working, and any release's files open."""

import inspect
import json
import shutil
import zipfile
from pathlib import Path

import pytest

import fairverify
import figures
import interface
import retired
import runs
import samples
from support import ROOT, put, run_cli, run_json

FIRST, SECOND, THIRD = (Path(__file__).with_name(n) for n in ("7017a11", "acddaf2", "31a7aa5"))
CURRENT = THIRD
pytestmark = pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")


def pinned(name, release=FIRST):
    return json.loads((release / f"{name}.json").read_text())


def check_keys(run, folder):
    outputs = run(folder)
    shapes = pinned("json_keys", CURRENT)[run.__name__]
    for name in shapes.keys() - retired.NAMES:
        lost = interface.missing_keys(outputs[name], shapes[name])
        assert set(lost) == set(retired.KEYS.get(name, ())), name


def check_figures(today, promised):
    assert promised
    for name, values in promised.items():
        assert today[name] == pytest.approx(values, abs=1e-6), name


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FIRST, tmp_path / "stored")


def test_python_names_and_signatures(tmp_path):
    owners = runs.python_owners(tmp_path)
    for name, promised in pinned("python", CURRENT).items():
        if name in retired.NAMES:
            assert not hasattr(fairverify, name.rpartition(".")[2])
            continue
        value = interface.python_value(name, owners)
        if bases := promised.get("bases"):
            assert set(bases) <= {base.__name__ for base in inspect.getmro(value)}, name
        if then := promised.get("parameters"):
            now, star = interface.parameters(value), then.index("*")
            assert now.index("*") >= star, name
            assert all(old in ("_", new) for old, new in zip(then[:star], now, strict=False)), name
            assert set(then[star:]) <= set(now), name
            assert all("=" in new for new in now[star:] if new not in then), name


def test_all_that_was_retired_has_an_upgrade_step():
    steps = (ROOT / "CHANGELOG.md").read_text()
    for dropped in (retired.NAMES, retired.REPEATS, *retired.KEYS.values()):
        assert [words for words in dropped.values() if words not in steps] == []


def test_commands_and_options():
    for command, promised in pinned("commands", CURRENT).items():
        today = interface.command_facts(command)
        (fewest, most), (needed, room) = promised.pop("arguments"), today.pop("arguments")
        assert needed <= fewest, command
        assert room is None or (most is not None and room >= most), command
        for name, now in today.items():
            assert "required" not in now or "required" in promised.get(name, {}), (command, name)
        for name, then in promised.items():
            assert name in today, (command, name)
            now, choices = today[name], then.get("choices", [])
            assert set(choices) <= set(now.get("choices", choices)), (command, name)
            assert now.get("flag") == then.get("flag"), (command, name)
            kept = {"default"} if (command, name) in retired.REPEATS else {"default", "repeats"}
            for key in kept & set(then):
                assert now.get(key) == then[key], (command, name)


@pytest.mark.parametrize("run", runs.WITHOUT_NETWORKS)
def test_json_keys(run, tmp_path):
    check_keys(run, tmp_path)


def test_a_stored_split_and_failed_comparisons_give_the_same_figures():
    check_figures(figures.list_figures(THIRD / "lists"), pinned("values", THIRD)["lists"])


def test_a_stored_kit_is_still_ranked_by_its_worst_group(tmp_path):
    stored, promised = shutil.copytree(THIRD / "challenge", tmp_path / "s"), pinned("values", THIRD)
    check_figures(figures.ranking_figures(stored), promised["challenge"])
    # The 2020 rule puts these teams the other way round.
    (stored / "kit/reference_data/test/phase.json").unlink()
    assert figures.ranking_figures(stored)["order"] == promised["challenge"]["order"][::-1]


def test_the_second_releases_files_give_the_same_figures():
    check_figures(figures.vector_figures(SECOND), pinned("values", SECOND))


def test_a_stored_amended_kit_is_ranked_bundled_and_amended_again(tmp_path):
    stored = shutil.copytree(SECOND / "challenge", tmp_path / "stored")
    kit, runs = stored / "blind", stored / "runs"
    test = kit / "reference_data/test"
    (team,) = run_json("rank", runs, "--verifications", runs, "--reference", test)["teams"]
    assert (team["verification"], len(team["before_errata"])) == ("reproduced", 1)
    run_cli("bundle", kit, "--out", tmp_path / "bundle.zip")
    names = zipfile.ZipFile(tmp_path / "bundle.zip").namelist()
    assert sum(name.endswith("pairs.csv") for name in names) <= 1  # its test phase is blind
    assert (
        "changes nothing" in run_json("amend", kit, stored / "corrections.csv", status=2)["error"]
    )
    image = (test / "images.csv").read_text().splitlines()[9].split(",")[0]
    put(stored / "more.csv", f"{samples.CORRECTIONS}withdraw,{image},,,,blurred\n")
    assert run_json("amend", kit, stored / "more.csv")["erratum"] == 2
    assert len((test / "withdrawn.csv").read_text().split()) == 3


def test_a_record_holds_on_a_processor_that_rounds_cosines_otherwise(tmp_path):
    stored = shutil.copytree(SECOND / "challenge", tmp_path / "stored")
    runs, test = stored / "runs", stored / "blind/reference_data/test"
    (path,) = runs.rglob("verification.json")
    record = json.loads(path.read_text())
    for key, verdict in (("fingerprint", "reproduced"), ("sha256", None)):
        record["submission"][key] = "0" * 64
        put(path, json.dumps(record))
        (team,) = run_json("rank", runs, "--verifications", runs, "--reference", test)["teams"]
        assert team["verification"] == verdict


def test_signatures(tmp_path):
    assert figures.identities(tmp_path) == pinned("identities")


def test_a_stored_kit_with_its_baseline_and_record(stored, tmp_path):
    kit, record = stored / "kit", json.loads((stored / "record/verification.json").read_text())
    test = kit / "reference_data/test"
    found = fairverify.score(stored / "teams/ours.csv", test).to_dict()
    assert found.items() >= record["submission"]["scores"].items()
    bar = json.loads((test / "baseline.json").read_text())
    assert (found["baseline"]["comparable"], found["baseline"]["accuracy"]) == (
        True,
        bar["accuracy"],
    )
    # The record counts only if the submission's fingerprint and the signature are unchanged.
    rank = ["rank", stored / "teams", "--reference", test, "--verifications", stored / "record"]
    assert run_json(*rank)["teams"][0]["verification"] == "reproduced"
    put(stored / "teams/ours.csv", (stored / "teams/ours.csv").read_text().rstrip()[:-6])
    assert run_json(*rank)["teams"][0]["verification"] is None
    # Its mirrored pairs give the labels away, which the first release did not see.
    run_cli("bundle", kit, "--out", tmp_path / "bundle.zip", "--allow-leaks")
    sample = kit / "starting_kit/sample_submission.zip"
    assert run_json("rehearse", tmp_path / "bundle.zip", sample)["accuracy"] == pytest.approx(
        fairverify.score(sample, kit / "reference_data/dev").accuracy, abs=1e-10
    )


def test_a_stored_seed_gives_the_same_ids_and_splits(stored, tmp_path):
    build = ["build", stored / "labels/annotations.csv", *samples.BUILD]
    run_cli(*build, "--reserve", 0, "--out", tmp_path / "kit")
    key = "kit/private/key.csv"
    assert (tmp_path / key).read_text() == (stored / key).read_text()
    run_cli(*build, "--out", tmp_path / "reserved")
    reserved = (tmp_path / "reserved/private/key.csv").read_text()
    assert reserved.replace("reserve", "train") == (stored / key).read_text() != reserved


def test_stored_audits():
    found = run_json("audit", "aggregate", FIRST / "classifier", FIRST / "run")["audits"]
    for audit, totals in zip(found, pinned("values")["audits"], strict=True):
        for key, value in totals.items():
            assert audit[key] == pytest.approx(value, abs=1e-12)


def test_a_stored_checkpoint_predicts_the_same(tmp_path):
    scores = figures.checkpoint_scores(tmp_path, pinned("checkpoints")["run/model"])
    expected = pinned("values")["checkpoint"]
    assert scores == pytest.approx(expected, abs=(max(expected) - min(expected)) / 100)


def test_the_keys_and_checkpoints_of_the_networks(tmp_path):
    check_keys(runs.networks, tmp_path)
    layouts = pinned("checkpoints")
    for name, today in figures.checkpoint_layouts(tmp_path).items():
        assert today["tensors"] == layouts[name]["tensors"]
        promised = interface.key_paths(layouts[name]["metadata"])
        assert set(promised) <= set(interface.key_paths(today["metadata"]))
    figures.write_checkpoint(tmp_path / "classifier/model.safetensors", layouts["classifier/model"])
    options = ["--quick", "--no-examples", "--out", tmp_path / "again"]
    skipped = [w for part in ("robustness", "privacy", "explainability") for w in ("--skip", part)]
    assert (
        0 <= run_json("audit", "run", tmp_path / "classifier", *options, *skipped)["accuracy"] <= 1
    )
