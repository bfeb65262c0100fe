"""Programs written against a release keep working, and what it stored still opens."""

import json
import shutil
from pathlib import Path

import pytest

import fairverify
import released
from support import put, run_cli, run_json

FIRST = Path(__file__).with_name("7017a11")
pytestmark = pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")


def pinned(name):
    return json.loads((FIRST / f"{name}.json").read_text())


def check_keys(outputs):
    assert outputs
    for name, value in outputs.items():
        assert set(pinned("json_keys")[name]) <= set(released.key_paths(value)), name


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FIRST, tmp_path / "stored")


def test_python_names_and_signatures():
    today = released.python_surface()
    for name, promised in pinned("python").items():
        if promised is None or isinstance(promised[0], str):
            assert set(promised or ()) <= set(today[name] or ()), name
            continue
        by_place = [p for p in promised if p[1] == "POSITIONAL_OR_KEYWORD"]
        assert today[name][: len(by_place)] == by_place, name
        assert all(parameter in today[name] for parameter in promised), name
        added = [p for p in today[name] if p not in promised and not p[1].startswith("VAR")]
        assert all(default != "required" for _, _, default in added), name


def test_commands_and_options():
    today = released.command_surface()
    for command, promised in pinned("commands").items():
        for name, now in today[command].items():
            assert not now["required"] or promised[name]["required"], (command, name)
        for name, then in promised.items():
            now = today[command][name]
            assert set(then["choices"]) <= set(now["choices"] or then["choices"]), (command, name)
            assert now["repeats"] >= then["repeats"], (command, name)
            for key in ("flag", "default", "opposite"):
                assert now[key] == then[key], (command, name)


def test_json_keys(tmp_path):
    check_keys(released.scoring_outputs(tmp_path))


def test_signatures(tmp_path):
    assert released.identities(tmp_path) == pinned("identities")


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
    run_cli("build", stored / "labels/annotations.csv", *released.BUILD, "--out", tmp_path / "kit")
    key = "kit/private/key.csv"
    assert (tmp_path / key).read_text() == (stored / key).read_text()


def test_stored_audits():
    found = run_json("audit", "aggregate", FIRST / "classifier", FIRST / "run")["audits"]
    for audit, totals in zip(found, pinned("values")["audits"], strict=True):
        for key, value in totals.items():
            assert audit[key] == pytest.approx(value, abs=1e-12)


def test_a_stored_checkpoint_predicts_the_same(tmp_path):
    scores = released.checkpoint_scores(tmp_path, pinned("checkpoints")["run/model"])
    expected = pinned("values")["checkpoint"]
    assert scores == pytest.approx(expected, abs=(max(expected) - min(expected)) / 100)


def test_the_commands_that_need_images(tmp_path):
    for outputs in (released.photo_kit, released.verification_outputs, released.network_outputs):
        check_keys(outputs(tmp_path))
    layouts = pinned("checkpoints")
    for name, today in released.checkpoint_layouts(tmp_path).items():
        assert today["tensors"] == layouts[name]["tensors"]
        promised = released.key_paths(layouts[name]["metadata"])
        assert set(promised) <= set(released.key_paths(today["metadata"]))
    released.write_checkpoint(
        tmp_path / "classifier/model.safetensors", layouts["classifier/model"]
    )
    options = ["--quick", "--no-examples", "--out", tmp_path / "again"]
    skipped = [w for part in ("robustness", "privacy", "explainability") for w in ("--skip", part)]
    assert (
        0 <= run_json("audit", "run", tmp_path / "classifier", *options, *skipped)["accuracy"] <= 1
    )
