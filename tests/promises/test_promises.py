"""Programs written against a release keep working, and what it stored still opens."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import fairverify
import released
import released_later
from support import put, run_cli, run_json

FIRST, SECOND = RELEASES = [Path(__file__).with_name(name) for name in ("7017a11", "acddaf2")]
for_each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
pytestmark = pytest.mark.filterwarnings("ignore::fairverify.FairverifyWarning")


def pinned(name, release=FIRST):
    return json.loads((release / f"{name}.json").read_text())


def check_keys(outputs, releases=RELEASES):
    assert outputs
    for release in releases:
        for name, value in outputs.items():
            promised = pinned("json_keys", release)[name]
            assert set(promised) - set(released.key_paths(value)) == set(), (release.name, name)


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FIRST, tmp_path / "stored")


@for_each_release
def test_python_names_and_signatures(release):
    today = released.python_surface()
    for name, promised in pinned("python", release).items():
        if promised is None or isinstance(promised[0], str):
            assert set(promised or ()) <= set(today[name] or ()), name
            continue
        by_place = [p for p in promised if p[1] == "POSITIONAL_OR_KEYWORD"]
        assert today[name][: len(by_place)] == by_place, name
        assert all(parameter in today[name] for parameter in promised), name
        added = [p for p in today[name] if p not in promised and not p[1].startswith("VAR")]
        assert all(default != "required" for _, _, default in added), name


@for_each_release
def test_commands_and_options(release):
    today = released.command_surface()
    for command, promised in pinned("commands", release).items():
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


@pytest.mark.parametrize(
    "outputs",
    [released_later.vector_outputs, released_later.list_outputs, released_later.challenge_outputs],
)
def test_json_keys_of_the_second_release(outputs, tmp_path):
    check_keys(outputs(tmp_path), [SECOND])


def test_the_second_releases_files_give_the_same_figures():
    today = released_later.stored_scores(SECOND)
    for name, values in pinned("values", SECOND).items():
        assert today[name] == pytest.approx(values, abs=1e-6), name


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
    put(stored / "more.csv", f"{released_later.CORRECTIONS}withdraw,{image},,,,blurred\n")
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
