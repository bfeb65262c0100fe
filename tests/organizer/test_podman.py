"""`verify` under a real Podman, as root and rootless, in an image made from local files."""

import json
import os
import pwd
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path

import pytest

from support import EXAMPLE, LOOKS_ITSELF_UP, edit, first, put, require_helper

IMAGE = "localhost/fairverify-test"
SETTINGS = """
[containers]
netns = "none"
default_ulimits = ["nofile=20000:20000", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
"""
pytestmark = pytest.mark.skipif(
    not (shutil.which("podman") and shutil.which("runc")), reason="Podman or runc is not installed"
)


def write_image(path, scratch):
    """Its Python is a virtual environment, and its home folder holds weights."""
    stdlib, packages = Path(sysconfig.get_path("stdlib")), Path(sysconfig.get_path("purelib"))
    programs = [
        Path(sys.executable).resolve(),
        *(Path(shutil.which(name, path=os.defpath)) for name in ("cat", "ln", "mkdir", "touch")),
        Path("/bin/sh"),
    ]
    needed = subprocess.run(
        ["ldd", *programs, *stdlib.glob("lib-dynload/*.so"), *packages.glob("numpy/_core/*.so")],
        capture_output=True,
        text=True,
    ).stdout
    site = f"opt/env/lib/{stdlib.name}/site-packages"
    put(scratch / "opt/env/pyvenv.cfg", f"home = {programs[0].parent}\n")
    put(scratch / "root/.cache/model/weights", "7")
    put(scratch / "etc/passwd", "root:x:0:0::/root:/bin/sh\n")
    (scratch / "opt/env/bin").mkdir()
    for name in ("python", "python3"):
        (scratch / "opt/env/bin" / name).symlink_to(programs[0])

    def lean(member):
        member.uid = member.gid = 0
        skipped = re.search(
            r"/(tests?|idlelib|config-3.*|site-packages/.*site-packages)$|opt-\d.pyc$", member.name
        )
        return None if skipped or member.name == str(stdlib / "site-packages")[1:] else member

    with tarfile.open(path, "w") as tar:
        tar.add(scratch, "", filter=lean)
        tar.add(stdlib, filter=lean)
        for file in {*map(str, programs), *re.findall(r"(/\S+) \(0x", needed)}:
            if not file.startswith(str(packages)):
                tar.add(os.path.realpath(file), os.path.normpath(file), filter=lean)
        for pattern in ("numpy", "numpy.libs", "PIL", "pillow.libs", "pip"):
            tar.add(packages / pattern, f"{site}/{pattern}", filter=lean)


@pytest.fixture(scope="module", params=["root", "rootless"])
def podman(request, photo_kit, submission):
    """Runs a command as that user, with a store of its own. It has `.home`, with the test phase."""
    if request.param == "root" and os.getuid():
        pytest.skip("the tests do not run as root")
    user = pwd.getpwnam("nobody") if request.param == "rootless" and not os.getuid() else None
    with tempfile.TemporaryDirectory(prefix="fv") as folder:  # short, and open to another user
        home = Path(folder)
        shutil.copytree(photo_kit / "reference_data/test", home / "reference")
        shutil.copytree(photo_kit / "images/test", home / "images")
        shutil.copy(submission, home)
        write_image(home / "image.tar", home / "extra")
        driver = "vfs" if request.param == "rootless" else "overlay"
        store = f'[storage]\ndriver="{driver}"\ngraphroot="{home}/store"\nrunroot="{home}/run"'
        variables = {
            "PATH": os.environ["PATH"],
            "CONTAINERS_CONF": str(put(home / "containers.conf", SETTINGS)),
            "CONTAINERS_STORAGE_CONF": str(put(home / "storage.conf", store)),
            "PIP_CERT": str(put(home / "certificate", "ours")),
        } | dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "TMPDIR"), folder)
        identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if user else {}
        if user:
            os.chown(home, user.pw_uid, user.pw_gid)

        def run(*words):
            return subprocess.run(
                list(map(str, words)),
                cwd=home,
                env=variables,
                capture_output=True,
                text=True,
                **identity,
            )

        # This Python may lie in root's home. The system's, of the same version, can use its
        # packages.
        python, system = sys.executable, Path(f"/usr/bin/python3.{sys.version_info.minor}")
        if user and system.exists():
            python, variables["PYTHONPATH"] = (
                system,
                os.pathsep.join(p for p in sys.path if not p.startswith(sys.base_prefix)),
            )
        changes = ["--change", "ENV PATH=/opt/env/bin:/bin", "--change", "VOLUME /store"]
        try:
            for words in (
                [python, "-m", "fairverify", "--version"],
                ["podman", "import", *changes, "image.tar", IMAGE],
                ["podman", "run", "--rm", IMAGE, "python", "-c", "import numpy, PIL.Image"],
            ):
                if (done := run(*words)).returncode:
                    pytest.skip(f"Podman cannot start here: {done.stderr[-300:]}")
            run.python, run.home, run.is_rootless = python, home, request.param == "rootless"
            yield run
        except PermissionError:
            pytest.skip("another user cannot run this Python")
        finally:
            run("podman", "rmi", "--all", "--force")
            if user:  # Podman leaves a process to hold its namespace
                for pause in home.glob("**/pause.pid"):
                    os.kill(int(pause.read_text()), 9)
            elif request.param == "root":
                run("umount", home / "store/overlay")


@pytest.fixture
def entry(podman):
    for name in ("entry", "record"):
        shutil.rmtree(podman.home / name, ignore_errors=True)
    folder = shutil.copytree(EXAMPLE, podman.home / "entry")
    edit(folder / "entry.yaml", "# Optional:", f"image: {IMAGE}\n# Optional:")
    return folder


@pytest.fixture
def verify(podman, entry):
    def run(*options):
        words = [
            "--submission",
            "predictions.csv",
            "--reference",
            "reference",
            "--images",
            "images",
        ]
        done = podman(
            podman.python,
            "-m",
            "fairverify",
            "verify",
            entry,
            *words,
            "--out",
            "record",
            "--json",
            *options,
        )
        assert done.returncode in (0, 1), done.stderr
        for listing in (["ps", "--all"], ["volume", "ls"]):
            assert not podman("podman", *listing, "--quiet").stdout
        return json.loads(done.stdout)

    return run


def test_an_entry_finds_its_packages_and_weights_and_no_way_out(verify, entry, podman):
    require_helper(entry)
    edit(entry / "entry.yaml", "predict: ", "requirements: requirements.txt\npredict: helper; ")
    first(
        entry,
        """
import helper
assert helper.VALUE == int(open(os.path.expanduser("~/.cache/model/weights")).read())
os.mkdir(os.path.expanduser("~/.cache/new"))
for place in ("/", "/var/tmp", "/run", "/store", "/entry", "/data"):
    assert not os.access(place, os.W_OK), place
assert "PIP_CERT" not in os.environ
"""
        + LOOKS_ITSELF_UP,
    )
    record = verify("--install-env", "PIP_CERT")
    assert (record["verdict"], record["reasons"]) == ("reproduced", [])
    assert (record["probe"]["finding"], record["environment"]["sandbox"]) == (
        "independent",
        "podman",
    )
    assert podman.is_rootless or record["enforced"]["memory"] == "kernel"


@pytest.mark.parametrize(
    ("code", "options", "verdict"),
    [
        ("x = b'x' * 150_000_000; time.sleep(2); os._exit(125)", [], "crashed"),
        ("x = b'x' * 600_000_000; time.sleep(20)", ["--memory", 200], "out_of_memory"),
        (
            "for n in range(9): open(f'/tmp/{n}', 'w').write('x' * 9**7)",
            ["--output-size", 20],
            "invalid_output",
        ),
        ("time.sleep(60)", ["--timeout", 2], "timed_out"),
    ],
    ids=["status 125", "memory", "disk", "time"],
)
def test_failures_are_the_entrys(code, options, verdict, verify, entry):
    first(entry, code)
    record = verify(*options)
    assert record["verdict"] == verdict
    assert verdict != "crashed" or record["steps"][0]["peak_mb"] > 150
