import io
import os
import shutil
import zipfile

import pandas as pd
import pytest
import yaml

import fairverify
from support import DEV, ROOT, SAMPLE, edit, put, run_cli, run_json, zipped


@pytest.fixture
def kit(tmp_path):
    for part in ("pages", "reference_data", "starting_kit"):
        shutil.copytree(ROOT / part, tmp_path / "kit" / part)
    shutil.copy(ROOT / "competition.yaml", tmp_path / "kit")
    return tmp_path / "kit"


def definition(bundle):
    with zipfile.ZipFile(bundle) as archive:
        assert [name for name in archive.namelist() if ".yaml" in name] == ["competition.yaml"]
        return yaml.safe_load(archive.read("competition.yaml"))


@pytest.mark.parametrize("platform", ["codabench", "codalab"])
def test_a_bundle_repeats_and_scores(platform, kit, tmp_path):
    options = ["--platform", platform, "--average-rank", "--out"]
    first = run_json("bundle", kit, *options, tmp_path / "a.zip")
    os.utime(kit / "pages/terms.md", (0, 0))
    put(kit / "reference_data/dev/notes.txt", "not for the platform")
    assert run_json("bundle", kit, *options, tmp_path / "b.zip")["sha256"] == first["sha256"]
    python = ["--python", os.environ["PLATFORM_PYTHON"]] if "PLATFORM_PYTHON" in os.environ else []
    rehearsal = run_json("rehearse", tmp_path / "a.zip", SAMPLE, *python)
    expected = fairverify.score(SAMPLE, DEV)
    assert rehearsal["row"] == {
        "Accuracy (AUC-ROC)": f"{expected.accuracy:.10f}",
        "Bias (positive pairs)": f"{expected.bias_positive:.10f}",
        "Bias (negative pairs)": f"{expected.bias_negative:.10f}",
    }
    assert rehearsal["outputs"] == ["detailed_results.html", "scores.txt"]
    assert (
        "other phase"
        in run_cli("rehearse", tmp_path / "a.zip", SAMPLE, "--phase", "test", status=1).stderr
    )
    program = zipfile.ZipFile(
        io.BytesIO(zipfile.ZipFile(tmp_path / "a.zip").read("scoring_program.zip"))
    )
    assert not [name for name in program.namelist() if name.endswith((".csv", ".pyc"))]


def test_each_platform_gets_its_own_form(kit, tmp_path):
    edit(
        kit / "competition.yaml", "max_submissions: 5", "max_submissions: 0\n    hide_output: true"
    )
    edit(kit / "competition.yaml", "31 23:59:59", "31T23:59:59Z")
    for platform in ("codabench", "codalab"):
        run_cli(
            "bundle",
            kit,
            "--platform",
            platform,
            "--average-rank",
            "--out",
            tmp_path / f"{platform}.zip",
        )
    new, old = definition(tmp_path / "codabench.zip"), definition(tmp_path / "codalab.zip")
    assert new["phases"][0]["end"] == "2029-12-31 23:59:59"
    assert new["leaderboards"][0]["primary_index"] == 3
    assert new["leaderboards"][0]["columns"][3]["computation_indexes"] == [0, 1, 2]
    assert not {"version", "tasks", "pages"} & set(old)
    assert set(old["html"]) == {"overview", "evaluation", "data", "terms"}
    assert old["phases"][2]["max_submissions"] > 1000
    assert old["phases"][2]["leaderboard_management_mode"] == "hide_results"
    rank = old["leaderboard"]["columns"]["avg_rank"]
    assert (rank["sort"], rank["selection_default"], rank["computed"]["fields"]) == (
        "asc",
        1,
        "accuracy, bias_positive, bias_negative",
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version: 2", "version: 2.0", "must be 2"),
        ("docker_image", "#", "add docker_image"),
        ("py312", "py37", "too old"),
        ("max_submissions:", "max_submission:", "Did you mean 'max_submissions'"),
        ('"2029-12-31 23:59:59"', "2029-12-31 23:59:59", "in quotes"),
        ("2029-12-31 23:59:59", "2029-12-31 23:59:59+02:00", "in UTC"),
        ("2029-12-31 23:59:59", "2030-01-01 00:00:00", "later than the end"),
        ("2030-01-07", "2029-01-07", "later than the start"),
        ("tasks: [1]", "tasks: [2]", "among the task indexes"),
        ("tasks: [1]", "tasks: [1]\n    auto_migrate_to_this_phase: true", "old entries"),
        ("tasks: [1]", "tasks: [0]", "No phase uses task 1"),
        ("scoring_program: scoring_program", "scoring_program: my_scorr", "must be a folder"),
        ("precision: 10", "precision: 6", "must be 10"),
        ("sorting: asc", "sorting: desc", "sorting must be asc"),
        ("Bias (positive pairs)", "Negative bias", "names another score"),
        ("key: accuracy", "key: auc", "score keys"),
        ("primary_index: 0", "primary_index: 7", "primary_index"),
        ("Force_Last", "force_last", "Force_Last"),
        ("pages/logo.png", "pages/data.md", "PNG, JPEG"),
        ("pages/terms.md", "pages/none.md", "missing or empty"),
        ("kit: starting_kit/", "kit: starting_kit/README.md", "must be a folder"),
        ("kit: starting_kit/", "kit: ../kit", "inside the kit"),
        ("tasks: [1]", "tasks: [0, 1]", "exactly one"),
        ("pages:", "queue: ours\npages:", "UUID of a queue"),
        ("pages:", "contact_email: us\npages:", "an address"),
        ("precision: 10", "precision: 10, hidden: true", "must be false"),
        ("execution_time_limit: 600", "execution_time_limit: 0", "above 0"),
        ("title: Results", "title: " + "x" * 65, "1 to 64"),
        (
            "pages:",
            "fact_sheet: "
            "{a: {key: a, type: text, title: A, selection: '', "
            "is_required: true, is_on_leaderboard: 'false'}}\npages:",
            'must be "true"',
        ),
    ],
)
def test_what_the_platform_would_reject_or_mangle(old, new, message, kit, tmp_path):
    edit(kit / "competition.yaml", old, new)
    assert message in run_cli("bundle", kit, "--out", tmp_path / "b.zip", status=2).stderr
    assert not (tmp_path / "b.zip").exists()


@pytest.mark.parametrize(
    "kind",
    [
        "annotations",
        "nested",
        "bzip2",
        "label column",
        "sorted",
        "key",
        "folder",
        "renamed",
        "no header",
        "merged",
        "file names",
        "indexed",
        "by person",
        "old names",
        "seed",
        "withheld",
        "old paths",
        "label first",
        "trial list",
        "listing",
        "only phase",
    ],
)
def test_labels_in_a_download_stop_the_bundle(kind, kit, tmp_path):
    folder = kit / "reference_data/test"
    labels, pairs = (folder / "images.csv").read_text(), pd.read_csv(folder / "pairs.csv")
    positive = fairverify.Reference.load(folder).design.positive
    person = pd.read_csv(folder / "images.csv", index_col=0).SUBJECT_ID
    if kind == "withheld":
        manifest = yaml.safe_load((kit / "competition.yaml").read_text())
        del manifest["tasks"][1], manifest["phases"][1]
        put(kit / "competition.yaml", yaml.safe_dump(manifest))
        run_cli("bundle", kit, "--out", tmp_path / "clean.zip")
    if kind == "only phase":
        manifest = yaml.safe_load((kit / "competition.yaml").read_text())
        manifest["phases"][1]["starting_kit"] = "starting_kit/"
        del manifest["tasks"][0], manifest["phases"][0]
        manifest["phases"][0].pop("index", None)
        put(kit / "competition.yaml", yaml.safe_dump(manifest))
        (kit / "starting_kit/sample_submission.zip").unlink()
    old = "".join(f"test,Ann/Ann_{n}\ntest,07/{n}.jpg\n" for n in range(30))
    put(kit / "private/key.csv", "SPLIT,ORIGINAL_TEMPLATE_ID\n" + old)
    if kind == "folder":
        edit(kit / "competition.yaml", "kit: starting_kit/", "kit: reference_data/")
    else:
        content = {
            "annotations": labels.replace(",", ";").encode("utf-16"),
            "nested": zipped({"a/b.txt": labels}),
            "bzip2": zipped({"b.txt": labels}, zipfile.ZIP_BZIP2),
            "label column": pairs.assign(
                note=["same" if p else "other" for p in positive]
            ).to_csv(),
            "renamed": pd.read_csv(folder / "images.csv")
            .iloc[:, :2]
            .to_csv(index=False, header=["id", "who"]),
            "no header": pairs.assign(label=positive * 1).to_csv(index=False, header=False),
            "merged": pairs.assign(
                a=pairs.TEMPLATE_ID1.map(person), b=pairs.TEMPLATE_ID2.map(person)
            ).to_csv(index=False),
            "sorted": pairs.iloc[positive.argsort()].to_csv(index=False),
            "key": put(kit / "private/build.json", f'{{"seed": "{2**99}"}}').read_text(),
            "seed": f"Built with seed {2**99}.",
            "withheld": labels,
            "only phase": zipped(
                {
                    "predictions.csv": pairs.assign(SCORE=positive + pairs.index % 7 / 4).to_csv(
                        index=False
                    )
                }
            ),
            "old paths": zipped({f"photos/07/{n}.jpg": "" for n in range(30)}),
            "label first": "identity,image\n" + "".join(f"p{w},{i}\n" for i, w in person.items()),
            "trial list": "".join(
                f"{p:d} {a}.jpg {b}.jpg\n"
                for p, (a, b) in zip(positive.tolist(), pairs.values, strict=True)
            ),
            "listing": "".join(f"{who}/{image}.jpg\n" for image, who in person.items()),
            "file names": person.rename(lambda image: f"{image}.jpg").to_csv(),
            "indexed": person.reset_index().to_csv(header=["id", "who"]),
            "by person": zipped({f"{who}/{image}.jpg": "" for image, who in person.items()}),
            "old names": zipped({f"Ann_{n}.jpg": "" for n in range(30)}),
        }
        put(kit / "starting_kit/extra.dat", content[kind])
    assert (
        "could download labels"
        in run_cli("bundle", kit, "--out", tmp_path / "b.zip", status=1).stderr
    )


def test_all_faults_of_shape_are_named_at_once(kit, tmp_path):
    for old, new in (
        ("terms:", "term:"),
        ("name: Test", "name: 7"),
        ("sorting: desc", "sortng: 1"),
    ):
        edit(kit / "competition.yaml", old, new)
    error = run_cli("bundle", kit, "--out", tmp_path / "b.zip", status=2).stderr
    for text in ("Did you mean 'terms'", "item 2: name is '7'", "Did you mean 'sorting'"):
        assert text in error


def test_two_phases_cannot_share_labels(kit, tmp_path):
    edit(kit / "competition.yaml", "reference_data/dev", "reference_data/test")
    assert "same labels" in run_cli("bundle", kit, "--out", tmp_path / "b.zip", status=1).stderr


def test_caveats_are_named(kit, tmp_path):
    images = pd.read_csv(kit / "reference_data/test/images.csv")
    put(kit / "starting_kit/a.zip", zipped({f"{image}.jpg": "" for image in images.TEMPLATE_ID}))
    put(kit / "starting_kit/a.json", images.to_json(orient="records"))
    put(kit / "private/build.json", '{"seed": "11"}')
    put(kit / "starting_kit/cut.zip", zipped({"a.txt": "text"})[:-30])
    bundled = run_json("bundle", kit, "--out", tmp_path / "b.zip")
    assert {"weak-seed", "images-too-early"} <= set(bundled["warning_codes"])
    assert bundled["warning_codes"].count("not-searched") == 2 and all(bundled["warning_codes"])
    for part in ("a.json is not a table", "cut.zip", "as early as the phase Development"):
        assert part in str(bundled["warnings"])


def test_codalab_says_that_it_drops_an_earlier_end(kit, tmp_path):
    command = ["bundle", kit, "--platform", "codalab", "--force", "--out", tmp_path / "b.zip"]
    assert "phase-stays-open" not in run_json(*command)["warning_codes"]
    edit(kit / "competition.yaml", "2029-12-31", "2029-11-30")
    assert "and not on 2029-11-30" in run_cli(*command).stderr


def scorer_files(bundle):
    with zipfile.ZipFile(bundle) as archive:
        return set(zipfile.ZipFile(io.BytesIO(archive.read("scoring_program.zip"))).namelist())


@pytest.mark.parametrize("carries_scorer", [True, False])
def test_the_platform_gets_only_what_scoring_needs(carries_scorer, kit, tmp_path):
    run_cli("bundle", ROOT if carries_scorer else kit, "--out", tmp_path / "b.zip")
    names = scorer_files(tmp_path / "b.zip")
    parts = {tuple(name.split("/")[:2]) for name in names}
    assert [name for name in names if name.count("/") > 2] == []  # no sweep, and no full report
    rooms = ["io", "metrics", "stats", "report", "scoring"]
    modules = ["__init__.py", "encoding.py", "errors.py", "version.py"]
    assert parts == {("metadata",), ("score.py",), *(("fairverify", n) for n in rooms + modules)}


def test_the_organizers_modules_stay_in_a_copy_of_this_scorer(kit, tmp_path):
    run_cli("bundle", kit, "--out", tmp_path / "a.zip")
    shutil.copytree(ROOT / "scoring_program", kit / "scoring_program")
    added = {"fairverify/ours.py", "fairverify/extras/more.py"}
    for name in added:
        put(kit / "scoring_program" / name, "")
    run_cli("bundle", kit, "--out", tmp_path / "b.zip")
    assert scorer_files(tmp_path / "b.zip") == scorer_files(tmp_path / "a.zip") | added


def test_a_kit_that_carries_an_earlier_scorer_still_scores(kit, tmp_path):
    scores = "accuracy: 1\nbias_positive: 0.5\nbias_negative: 0.25"
    needed = {
        "metadata": "command: python3 $program/score.py $input $output",
        "score.py": "import fairverify.scoring_job",
        "fairverify/__init__.py": "",
        "fairverify/metric/scores.py": f"SCORES = {scores!r}",
        "fairverify/scoring_job.py": "import pathlib, sys\nfrom .metric.scores import SCORES\n"
        "pathlib.Path(sys.argv[2], 'scores.txt').write_text(SCORES)",
    }
    for name, code in (needed | {"fairverify/datasets/lfw.py": "import h5py"}).items():
        put(kit / "scoring_program" / name, code)
    run_cli("bundle", kit, "--out", tmp_path / "b.zip")
    assert scorer_files(tmp_path / "b.zip") == set(needed)
    assert run_json("rehearse", tmp_path / "b.zip", SAMPLE)["bias_negative"] == 0.25
