"""Builds the wheel, installs each extra outside the checkout at the lowest and at the newest
versions of its dependencies, and runs its main job on a few photos."""

import argparse
import json
import re
import shutil
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import numpy as np
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import install_samples
from failures import FailedError, require
from install_jobs import JOBS, Installed, Outcome, run

ROOT = Path(__file__).resolve().parents[1]
UV = Path(sys.executable).with_name("uv")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
ENDS = ("lowest", "newest")


def lower_bounds(extra: str) -> dict[str, str]:
    """Of the core, the extra, and the extras that it includes."""
    texts = PROJECT["dependencies"] + PROJECT["optional-dependencies"].get(extra, [])
    bounds = {}
    for needed in map(Requirement, texts):
        if needed.name == PROJECT["name"]:
            for included in needed.extras:
                bounds |= lower_bounds(included)
        else:
            least = [part.version for part in needed.specifier if part.operator in (">=", "==")]
            require(least, f"pyproject.toml gives {needed.name} no lower bound.")
            bounds[canonicalize_name(needed.name)] = least[0]
    return bounds


def install(wheel: Path, extra: str, end: str, python: str, folder: Path) -> str:
    """Returns the versions of Python and of the direct dependencies."""
    run(UV, "venv", "--python", python, "env", folder=folder)
    bounds, into = lower_bounds(extra), ["--python", folder / "env"]
    # Exact pins, so that a bound which cannot be installed fails instead of being passed over.
    pins = [f"{name}=={version}" for name, version in bounds.items()] if end == "lowest" else []
    wanted = wheel if extra == "core" else f"{wheel}[{extra}]"
    # Wheels only: users have no compiler.
    run(UV, "pip", "install", *into, "--only-binary", ":all:", wanted, *pins, folder=folder)
    listed = json.loads(run(UV, "pip", "list", *into, "--format", "json", folder=folder).stdout)
    versions = {canonicalize_name(row["name"]): row["version"] for row in listed}
    said = run(folder / "env/bin/python", "--version", folder=folder).stdout.strip()
    return ", ".join([said, *(f"{name} {versions[name]}" for name in sorted(bounds))])


def agree(lowest: Outcome, newest: Outcome) -> bool:
    if lowest.rows is None:
        return True
    if lowest.rows.shape != newest.rows.shape:
        print(f"  FAILED: the two ends give {lowest.rows.shape} and {newest.rows.shape} numbers")
        return False
    gaps = np.linalg.norm(lowest.rows - newest.rows, axis=1)
    apart = int((~(gaps <= lowest.tolerance)).sum())
    verdict = "ok" if apart <= lowest.exceptions else "FAILED"
    print(
        f"  {verdict}: {apart} of {len(gaps)} results differ between the ends by more than "
        f"{lowest.tolerance} ({lowest.exceptions} may)"
    )
    return verdict == "ok"


def check_extra(
    extra: str, pythons: dict[str, str], wheel: Path, samples: install_samples.Samples
) -> bool:
    outcomes = []
    for end, python in pythons.items():
        print(f"\n{extra}, {end}", flush=True)
        began, folder = time.perf_counter(), wheel.parent / f"{extra}-{end}"
        folder.mkdir()
        try:
            print(f"  {install(wheel, extra, end, python, folder)}", flush=True)
            outcomes.append(JOBS[extra](Installed(folder / "env/bin", folder, samples)))
            print(f"  ok: AUC {outcomes[-1].auc:.4f}, in {time.perf_counter() - began:.0f} s")
        except FailedError as problem:
            print(f"  FAILED: {problem}")
        shutil.rmtree(folder)  # one with torch takes several GB
    return len(outcomes) == len(pythons) and (len(outcomes) == 1 or agree(*outcomes))


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-installs", description=__doc__)
    parser.add_argument("extras", nargs="*", help=f"any of {', '.join(JOBS)}; by default, all")
    parser.add_argument("--end", choices=ENDS, help="check this end only")
    parser.add_argument(
        "--newest-python", default=sys.executable, help="a version or a path; by default, this one"
    )
    parser.add_argument(
        "--simulated", action="store_true", help="use simulated photos even if ../shared is there"
    )
    options = parser.parse_args()
    if unknown := sorted(set(options.extras) - set(JOBS)):
        parser.error(f"there is no extra {unknown[0]!r}. Choose from {', '.join(JOBS)}.")
    oldest_python = re.sub(r"[^\d.]", "", PROJECT["requires-python"])
    pythons = dict(zip(ENDS, (oldest_python, options.newest_python), strict=True))
    pythons = {end: python for end, python in pythons.items() if options.end in (None, end)}
    with tempfile.TemporaryDirectory(prefix="fairverify-installs-") as name:
        scratch, data = Path(name), ROOT.parent / "shared/data"
        if all((data / part).is_dir() for part in ("lfw", "models")) and not options.simulated:
            samples = install_samples.real(data, scratch / "samples")
        else:
            samples = install_samples.simulated(scratch / "samples")
        print(f"The jobs run on {samples.description}.", flush=True)
        try:  # the wheel, by way of the sdist
            run(UV, "build", "--python", sys.executable, "--out-dir", ".", ROOT, folder=scratch)
        except FailedError as problem:
            parser.exit(1, f"{problem}\n")
        (wheel,) = scratch.glob("*.whl")
        extras = dict.fromkeys(options.extras or JOBS)
        failed = [extra for extra in extras if not check_extra(extra, pythons, wheel, samples)]
    print(f"\nFailed: {', '.join(failed)}." if failed else "\nAll passed.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
