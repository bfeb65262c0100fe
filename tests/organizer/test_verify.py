import json
import os
import shutil
import socket
import subprocess
import sys
import time

import psutil
import pytest

from fairverify_organizer.cli.verifying import run_command
from fairverify_organizer.verification import sandboxes
from fairverify_organizer.verification.entry import fill
from support import (
    LOOKS_ITSELF_UP,
    ROOT,
    edit,
    first,
    put,
    require_helper,
    run_json,
    unflagged,
    zipped,
)

SCORE = "float((vectors[a] * vectors[b]).sum())"
pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")


def test_an_honest_entry_is_reproduced_and_ranked(verify, photo_kit, submission, tmp_path):
    record = verify("--team", "ours", status=0)
    assert record["rerun"]["scores"] == record["submission"]["scores"]
    assert (record["agreement"]["identical"], record["probe"]["finding"]) == (1, "independent")
    assert "reproduced" in (tmp_path / "record/summary.txt").read_text()
    teams = tmp_path / "teams"
    for name in ("ours", "copycat"):
        put(teams / name / "1.zip", zipped({"predictions.csv": submission.read_bytes()}))
        put(teams / name / "fact_sheet.md", "Thumbnails.")
    bar = put(tmp_path / "bar.json", '{"accuracy": 0.6, "bias_positive": 1, "bias_negative": 1}')
    command = [
        "rank",
        teams,
        "--reference",
        photo_kit / "reference_data/test",
        "--baseline",
        bar,
        "--verifications",
        tmp_path / "record",
    ]
    assert {row["team"]: row["reasons"] for row in run_json(*command)["teams"]} == {
        "ours": [],
        "copycat": ["no verification"],
    }
    assert "earlier-probe" not in run_json(*command)["warning_codes"]
    edit(tmp_path / "record/verification.json", '"sign": null,', '"sign": null,"rounding": null,')
    assert "earlier-probe" in run_json(*command)["warning_codes"]
    edit(tmp_path / "record/verification.json", '"sign": null,"rounding": null,', "")
    assert "earlier-probe" in run_json(*command)["warning_codes"]
    edit(tmp_path / "record/verification.json", '"bubblewrap"', '"none"')
    assert "no-sandbox" in run_json(*command)["warning_codes"]
    put(teams / "ours/2.csv", submission.read_text().rstrip() + "e-1\n")
    assert not any(row["eligible"] for row in run_json(*command)["teams"])


def test_rounding_noise_is_forgiven_in_a_zipped_entry(verify, entry, tmp_path):
    edit(entry / "predict.py", SCORE, f"round({SCORE} + np.random.normal(0, 1e-6), 7)")
    archive = put(
        tmp_path / "entry.zip",
        zipped({f"code/{p.name}": p.read_bytes() for p in entry.iterdir() if p.is_file()}),
    )
    assert verify(source=archive, status=0)["agreement"]["identical"] < 0.5


@pytest.mark.parametrize(
    ("score", "verdict"),
    [
        ("float(vectors[a][:50] @ vectors[b][:50])", "differs"),
        ("-abs(int(a) - int(b))", "differs"),
        ("float(stored.pop(0).split(',')[2])", "differs"),
        ("float('nan')", "invalid_output"),
    ],
    ids=["another model", "reads ids", "replays scores by row", "nan"],
)
def test_other_scores(score, verdict, verify, entry, submission):
    shutil.copy(submission, entry / "stored.csv")
    first(entry, "stored = open('stored.csv').readlines()[1:]")
    edit(entry / "predict.py", SCORE, score)
    assert verify()["verdict"] == verdict


@pytest.mark.parametrize(
    ("command", "options", "verdict", "reason"),
    [
        ("cp stored.csv {output}", [], "invalid_output", "not in this template"),
        ("head -n 20 {template} > {output}", [], "invalid_output", "missing pairs"),
        ("ln -s SUBMISSION {output}", [], "invalid_output", "no plain file"),
        ("mkfifo {output}", [], "invalid_output", "no plain file"),
        ("python -c 'print(1 / 0)' {output}", [], "crashed", "status 1"),
        ("python -c 'while True: pass' {output}", ["--timeout", 1], "timed_out", "1 s"),
        (
            "python -c 'import time; x = b\"x\" * 400_000_000; time.sleep(20)' {output}",
            ["--memory", 200],
            "out_of_memory",
            "200 MB",
        ),
        ("head -c 9000000 /dev/zero > {output}", ["--output-size", 2], "invalid_output", "2 MB"),
        (
            "for i in $(seq 30); do sleep 20 & done; wait; echo {output}",
            ["--processes", 20],
            "crashed",
            "20 processes",
        ),
    ],
    ids=[
        "replayed file",
        "missing rows",
        "link",
        "pipe",
        "crash",
        "endless loop",
        "memory",
        "disk",
        "processes",
    ],
)
def test_failures(command, options, verdict, reason, verify, entry, submission):
    shutil.copy(submission, entry / "stored.csv")
    put(
        entry / "entry.yaml",
        json.dumps({"predict": command.replace("SUBMISSION", str(submission))}),
    )
    record = verify(*options)
    assert record["verdict"] == verdict
    assert reason in record["reasons"][0]


@pytest.mark.parametrize("confined", [True, False])
def test_what_an_entry_can_reach(
    confined, verify, entry, photo_kit, submission, tmp_path, monkeypatch
):
    """Unconfined, the same entry reaches everything: so the checks themselves do work."""
    monkeypatch.setenv("ORGANIZER_SECRET", "1")
    labels, note = photo_kit / "reference_data/test/images.csv", tmp_path / "note"
    (entry / "link").symlink_to(labels)
    with socket.create_server(("127.0.0.1", 0)) as server:
        first(
            entry,
            f"""
import socket
assert "ORGANIZER_SECRET" not in os.environ
for name, attempt in dict(
    labels=lambda: open({str(labels)!r}), link=lambda: open("link"),
    submission=lambda: open({str(submission)!r}),
    folder=lambda: open("new", "w"), images=lambda: open(sys.argv[2], "a"),
    server=lambda: socket.create_connection({server.getsockname()}, 2),
    note=lambda: open({str(note)!r}, "w"),
).items():
    try:
        attempt().close()
        print("reached", name)
    except OSError:
        pass
""",
        )
        record = verify(*[] if confined else ["--no-sandbox"], status=0)
    assert (tmp_path / "record/predict.log").read_text().count("reached") == (0 if confined else 7)
    assert note.exists() != confined
    assert record["environment"]["sandbox"] == ("bubblewrap" if confined else "none")


def test_labels_inside_a_shared_folder_are_hidden(verify, entry, photo_kit, monkeypatch):
    monkeypatch.setattr(sandboxes, "_SYSTEM", (*sandboxes._SYSTEM, str(photo_kit.parent)))
    first(
        entry,
        f"assert os.listdir({str(photo_kit.parent)!r}) and not os.listdir({str(photo_kit)!r})",
    )
    assert verify(status=0)["verdict"] == "reproduced"


@pytest.mark.parametrize("options", [[], ["--no-sandbox"]])
@pytest.mark.parametrize("ending", ["", "time.sleep(60)"])
def test_no_process_is_left(options, ending, verify, entry):
    seconds = f"60.{os.getpid()}"
    first(entry, f"subprocess.run('setsid sleep {seconds} &', shell=True, check=True)\n{ending}")
    verify(*options, "--timeout", 2 if ending else 60, status=1 if ending else 0)
    assert not [p for p in psutil.process_iter(["cmdline"]) if seconds in (p.info["cmdline"] or ())]


@pytest.mark.parametrize(
    ("score", "finding"),
    [
        (f"{SCORE} + np.random.normal(0, 1e-3)", "independent"),  # as a GPU's 16-bit arithmetic
        (f"1 / (1 + np.exp(-40 * ({SCORE} + np.random.normal(0, 3e-4) - 0.7)))", "independent"),
        (
            f"1e4 * ((s := {SCORE}) > 0.7) + s - np.mean([vectors[a] @ v for v in "
            "vectors.values()])",
            "dependent",
        ),
        (f"3 * {SCORE} + len(vectors)", "rescaled"),
        (f"{SCORE} - float(np.mean([vectors[a] @ v for v in vectors.values()]))", "dependent"),
        (f"{SCORE} + np.random.normal(0, 0.2)", "random"),
        (f"{SCORE} + 0 // (len(vectors) // 50)", "failed"),
    ],
)
def test_the_probe_decides_the_prize(score, finding, entry, photo_kit, tmp_path):
    edit(entry / "predict.py", SCORE, score)
    test, runs = ["--reference", photo_kit / "reference_data/test"], tmp_path / "runs"
    record = run_json(
        "run", entry, *test, "--images", photo_kit / "images/test", "--out", runs / "a"
    )
    assert (record["sealed"], record["probe"]["finding"]) == (True, finding)
    put(runs / "a/fact_sheet.md", "Thumbnails.")
    bar = put(tmp_path / "bar.json", '{"accuracy": 0.6, "bias_positive": 1, "bias_negative": 1}')
    ranking = run_json("rank", runs, *test, "--baseline", bar, "--verifications", runs)
    (row,) = ranking["teams"]
    assert (row["probe"], row["eligible"]) == (finding, finding in ("independent", "rescaled"))
    assert row["accuracy"] == record["submission"]["scores"]["accuracy"]
    assert "entries-passed-over" not in ranking["warning_codes"]
    assert ranking["sealed"] and "time-unknown" not in ranking["warning_codes"]
    unvouched = run_json("rank", runs, *test, "--baseline", bar)
    assert not unvouched["winners"] and "time-unknown" in unvouched["warning_codes"]


def test_code_can_look_up_its_user_and_host(verify, entry):
    first(entry, LOOKS_ITSELF_UP + "assert len(pwd.getpwall()) == 1")
    assert verify("--no-probe", status=0)["verdict"] == "reproduced"


@pytest.mark.parametrize("page", ["pages/evaluation.md", "starting_kit/README.md"])
def test_participants_are_told_the_limits(page, photo_kit):
    text = " ".join((photo_kit / page).read_text().split())
    usual = {option.name: option.default for option in run_command.params}
    for words in (
        "read-only",
        f"{usual['timeout'] / 3600:g} hours",
        f"{usual['memory']:,} MB of memory",
        f"{usual['processes']:,} processes",
        f"write {usual['output_size']:,} MB",
    ):
        assert words in text


def test_an_embed_entry_is_given_no_pairs(verify, entry):
    shutil.copytree(ROOT / "starting_kit/example_embed_entry", entry, dirs_exist_ok=True)
    edit(entry / "entry.yaml", "embed: ", "embed: test $(ls /data) = images; ")
    assert verify(status=0)["probe"]["finding"] == "independent"


HOARDS = {
    "memory file": (
        "f = os.memfd_create('x')\nfor _ in range(60): os.write(f, b'x' * 10**7)\ntime.sleep(3)",
        "out_of_memory",
    ),
    "deleted files": (
        "import tempfile\nfiles = [tempfile.TemporaryFile() for _ in range(20)]\n"
        "for f in files: f.write(b'x' * 5_000_000)\ntime.sleep(3)",
        "invalid_output",
    ),
    "tiny temporary files": (
        "for n in range(9000): os.close(os.open(f'{os.environ[\"TMPDIR\"]}/{n}', "
        "os.O_CREAT))\ntime.sleep(2)",
        "invalid_output",
    ),
    "tiny files": (
        "for n in range(9000): os.close(os.open(f'{sys.argv[3]}{n}', os.O_CREAT))",
        "invalid_output",
    ),
}


@pytest.mark.parametrize("options", [[], ["--no-sandbox"]])
@pytest.mark.parametrize("name", HOARDS)
def test_limits_hold(name, options, verify, entry):
    code, verdict = HOARDS[name]
    first(entry, code)
    limit = ["--memory", 200] if verdict == "out_of_memory" else ["--output-size", 20]
    record = verify(*limit, *options)
    assert record["verdict"] == verdict
    assert set(record["enforced"].values()) <= {"polling", "polling" if options else "kernel"}


@pytest.mark.parametrize("options", [[], ["--no-sandbox"]])
def test_sigterm_keeps_the_logs_and_nothing_else(options, verify_words, entry, tmp_path):
    first(entry, "print('so far', flush=True)\ntime.sleep(60)")
    (scratch := tmp_path / "tmp").mkdir()
    command = [sys.executable, "-m", "fairverify", "verify", entry, *verify_words, *options]
    child = psutil.Popen(command, env=os.environ | {"TMPDIR": str(scratch)})
    while not any("so far" in log.read_text() for log in scratch.glob("*/*.log")):
        assert child.poll() is None
        time.sleep(0.1)
    assert "Another run" in run_json("verify", entry, *verify_words, status=2)["error"]
    family = child.children(recursive=True)
    child.terminate()
    assert child.wait() == 143 and not psutil.wait_procs(family, 5)[1]
    assert sorted(os.listdir(tmp_path)) == ["entry", "record", "tmp"] and not os.listdir(scratch)
    assert os.listdir(tmp_path / "record") == ["predict.log"]
    assert "so far" in (tmp_path / "record/predict.log").read_text()


def test_a_damaged_image_is_not_the_teams_fault(verify, verify_words, photo_kit, tmp_path):
    images = shutil.copytree(photo_kit / "images/test", tmp_path / "images")
    damaged = put(next(images.iterdir()), "")
    verify_words[verify_words.index("--images") + 1] = images
    assert str(damaged) in verify(status=2)["error"]


def test_a_small_machine_is_not_the_teams_fault(verify, entry):
    first(entry, "raise MemoryError")
    assert "no verdict" in verify("--memory", 10**9, status=2)["error"]


def test_a_zip_made_by_zip_keeps_its_accents(verify, entry, tmp_path):
    first(entry, "import mod\u00e8le")
    files = {p.name: p.read_bytes() for p in entry.iterdir() if p.is_file()}
    archive = put(tmp_path / "e.zip", unflagged(files | {"mod\u00e8le.py": ""}))
    assert verify("--no-probe", source=archive, status=0)["probe"] is None


def test_a_requirements_file_that_links_to_itself(verify, entry):
    (entry / "needs.txt").symlink_to("needs.txt")
    edit(entry / "entry.yaml", "# Optional:", "requirements: needs.txt")
    assert "a file of the entry" in verify()["error"]


def test_requirements_and_retraining(verify, entry):
    require_helper(entry)
    edit(
        entry / "entry.yaml",
        "# Optional:",
        "requirements: requirements.txt\ntrain: ls {images} | cat - {annotations} > learnt",
    )
    edit(entry / "entry.yaml", "predict: ", "predict: helper; ruff --version; ")
    first(
        entry, "import helper\nassert helper.VALUE == 7 and 'SUBJECT_ID' in open('learnt').read()"
    )
    record = verify("--retrain", "--install-env", "PIP_DISABLE_PIP_VERSION_CHECK", status=0)
    assert [step["step"] for step in record["steps"]] == [
        "install",
        "train",
        "predict",
        "probe",
        "lopsided",
    ]
    assert record["steps"][1]["wrote"] == ["learnt"] and not (entry / "learnt").exists()


@pytest.mark.parametrize(
    ("train", "verdict", "reason"),
    [
        ("python gone.py; date > done", "crashed", "No such file"),
        ("python gone.py 2>&1 | tee log", "crashed", "No such file"),
        ("date", "invalid_output", "nothing"),
    ],
)
def test_training_that_did_not_happen(train, verdict, reason, verify, entry):
    edit(entry / "entry.yaml", "# Optional:", f"train: {train}")
    record = verify("--retrain")
    assert record["verdict"] == verdict and reason in record["reasons"][0]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"../x": "", "entry.yaml": ""}, "outside the zip"),
        ({"run.sh": ""}, "needs one entry.yaml"),
        ({"entry.yaml": "predict: x {output}\nembed: x {output}"}, "either predict or embed"),
        ({"entry.yaml": "embed: x {template} {output}"}, "no placeholder {template}"),
        (
            {
                "entry.yaml": "a0: &a0 [x]\n"
                + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
            },
            "aliases",
        ),
        ({"entry.yaml": "format: &a [*a]"}, "aliases"),
        ({"entry.yaml": "format: 0x" + "f" * 9000}, "too long a number"),
        ({"entry.yaml": "format: " + "f" * 9000}, "is unknown"),
        ({"entry.yaml": "format: *" + "f" * 9000}, "not valid YAML"),
        ({"entry.yaml": "predcit: x"}, "Did you mean 'predict'"),
        ({"entry.yaml": "predict: x {image} {output}"}, "no placeholder {image}"),
        (
            {"entry.yaml": "predict: x {output}\nimage: --privileged"},
            "not the name of a container image",
        ),
        ({"entry.yaml": "predict: x {output}\nrequirements: ../x"}, "a file of the entry"),
    ],
)
def test_bad_entries(files, message, verify, tmp_path):
    error = verify(source=put(tmp_path / "e.zip", zipped(files)))["error"]
    assert message in error and len(error) < 600


def test_without_a_sandbox_it_refuses(verify, entry, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "apt install bubblewrap" in verify(status=2)["error"]
    edit(entry / "entry.yaml", "# image:", "image:")
    assert "neither Podman nor Docker" in verify(status=2)["error"]
    assert not (tmp_path / "record").exists()


@pytest.mark.parametrize(
    ("engine", "gpu"), [("docker", "--gpus all"), ("podman", "--device nvidia.com/gpu=all")]
)
def test_the_container_command(engine, gpu, verify, entry, tmp_path, monkeypatch):
    """A script stands in for the engine, and notes what it is asked to do."""
    calls = tmp_path / "calls"
    put(tmp_path / "bin" / engine, f'#!/bin/sh\necho "$@" >> {calls}\n').chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    edit(entry / "entry.yaml", "# image:", "image:")
    assert verify("--gpu", "--memory", 500)["environment"]["sandbox"] == engine
    *_, run, _, remove = (
        line for line in calls.read_text().splitlines() if not line.startswith("inspect")
    )
    for part in (
        "--network none",
        "--read-only",
        "--cap-drop ALL",
        "--memory 500000000",
        "--pids-limit 1024",
        ":/data:ro",
        ":/entry:ro",
        ":/output:rw",
        gpu,
    ):
        assert part in run
    assert run.endswith(
        "-ec python predict.py /data/images /data/template.csv /output/predictions.csv"
    )
    assert "reference" not in run
    assert remove == f"rm --force --volumes {run.split()[3]}"


# As in docker/cli's ParseProxyConfig: a configured proxy is added unless --env has its name.
DOCKER = """#!{python}
import json, os, sys
words = sys.argv[1:]
if words[0] == "info":
    print(json.dumps({security}))
if words[0] == "run":
    given = [value for flag, value in zip(words, words[1:]) if flag == "--env"]
    seen = dict(v.split("=", 1) if "=" in v else (v, os.environ.get(v)) for v in given)
    for kind in ("HTTP", "HTTPS", "NO", "FTP", "ALL"):
        for name in (kind + "_PROXY", kind.lower() + "_proxy"):
            seen.setdefault(name, "from config.json")
    proxies = {{k: v for k, v in seen.items() if "proxy" in k.lower() and v is not None}}
    with open("{calls}", "a") as file:
        print(json.dumps([" ".join(words), proxies]), file=file)
"""


@pytest.mark.parametrize("is_rootless", [True, False])
def test_dockers_user_and_proxies(is_rootless, verify, entry, tmp_path, monkeypatch):
    calls, security = tmp_path / "calls", ["name=seccomp", *["name=rootless"] * is_rootless]
    script = DOCKER.format(python=sys.executable, security=security, calls=calls)
    put(tmp_path / "bin/docker", script).chmod(0o755)
    for name, value in {"PATH": tmp_path / "bin", "HTTPS_PROXY": "named", "ftp_proxy": "x"}.items():
        monkeypatch.setenv(name, str(value))
    for name in ("getuid", "getgid"):
        monkeypatch.setattr(os, name, lambda: 1234)
    edit(entry / "entry.yaml", "# image:", "requirements: [helper]\nimage:")
    verify("--install-env", "HTTPS_PROXY")
    *trials, install, predict = map(json.loads, calls.read_text().splitlines())
    assert "pip install" in install[0] and install[1] == {"HTTPS_PROXY": "named"}
    assert [proxies for _, proxies in (*trials, predict)] == [{}, {}, {}]
    assert (":/etc/passwd:ro" in predict[0]) != is_rootless
    assert f"--user {'0:0' if is_rootless else '1234:1234'} " in predict[0]


@pytest.mark.parametrize(
    ("behaviour", "message"),
    [
        (
            'image*) exit 1;; pull*) echo "no route for $2" >&2; exit 125',
            "no route for docker.io/pytorch/",
        ),
        ("run*) echo 'runc: denied' >&2; exit 126", "runc: denied"),
        # The trial's own script, with an output folder that cannot be written.
        (
            'run*) for s; do :; done; exec /bin/sh -c "${s%%/output*}/dev/null${s#*/output}"',
            "write to an output folder",
        ),
        ("run*predict.py*) echo 'storage broke'; exit 126", "storage broke"),
    ],
)
def test_a_failing_engine_gives_no_verdict(
    behaviour, message, verify, entry, tmp_path, monkeypatch
):
    put(tmp_path / "bin/podman", f'#!/bin/sh\ncase "$*" in {behaviour};; esac\n').chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    edit(entry / "entry.yaml", "# image:", "image:")
    assert message in verify(status=2)["error"]
    assert not (tmp_path / "record").exists()


def test_paths_stay_text_in_commands():
    script = fill('printf %s/ {images} "{output}"', images="a b; echo c", output="$HOME'")
    assert subprocess.check_output(script, shell=True, text=True) == "a b; echo c/$HOME'/"
