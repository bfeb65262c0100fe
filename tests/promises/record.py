"""Records a release's pins, and a file of each format that is new in it. Under its own source:

    PYTHONPATH=tests python tests/promises/record.py tests/promises/COMMIT

It then prints the names in the docs that no pin has, to be checked against `documented.py`.
"""

import inspect
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import documented
import figures
import interface
import runs
import samples
from support import put, run_cli

DOCS = "\n".join(page.read_text() for page in documented.PAGES)


def command_pins(command):
    facts = interface.command_facts(command)
    shared = [flag for flag in documented.OF_EVERY_COMMAND.split() if flag in facts]
    pins = {"arguments": facts["arguments"]}
    for word in documented.OPTIONS[command].split() + shared:
        flag = word.rstrip("=")
        assert re.search(rf"{flag}(?![\w-])", DOCS), f"the docs do not show {flag}"
        pins[flag] = own = dict(facts[flag])
        if not word.endswith("="):
            own.pop("default", None)
        if "choices" in own:
            own["choices"] = [c for c in own["choices"] if c not in documented.UNSHOWN_CHOICES]
    return pins


def python_pin(name, value):
    if inspect.isclass(value) and issubclass(value, Exception):
        shown = [*documented.MEMBERS["fairverify"].split(), "Warning", "Exception"]
        return {"bases": [base.__name__ for base in value.__mro__[1:] if base.__name__ in shown]}
    if not (inspect.isroutine(value) or name in documented.CONSTRUCTED):
        return {}
    unshown = documented.UNSHOWN_PARAMETERS.get(name, "").split()
    # A required parameter keeps its place, but not its name.
    masked = ["_" if own in unshown else own for own in interface.parameters(value)]
    return {"parameters": [own for own in masked if own.partition("=")[0] not in unshown]}


def python_pins(folder):
    owners = runs.python_owners(folder)
    names = [f"{owner}.{own}" for owner, all_ in documented.MEMBERS.items() for own in all_.split()]
    return {name: python_pin(name, interface.python_value(name, owners)) for name in names}


def key_pins(folder):
    pins, waiting = {}, dict(documented.KEYS)
    for run in (*runs.WITHOUT_NETWORKS, runs.networks):
        pins[run.__name__] = own = {}
        for name, value in run(folder / run.__name__).items():
            if shape := waiting.pop(name, None):
                assert not (lost := interface.missing_keys(value, shape)), (name, lost)
                own[name] = {path: " ".join(keys.split()) for path, keys in shape.items()}
    assert not waiting, f"nothing runs {list(waiting)}"
    return pins


def store_lists(work, out):
    """With every person held out, so that `split.json` alone says what made the reference."""
    samples.simulated_vectors(work)
    run_cli("split", work / "annotations.csv", "--share", 1, "--pairs", 300, "--out", out / "held")
    shutil.copy(work / "vectors.npz", out)
    for way in ("reject", "drop"):
        trials = samples.failing_trials(work)
        run_cli("import", "trials", *trials, "--failed", way, "--out", out / "failed" / way)


def store_challenge(work, out):
    samples.simulated_vectors(work)
    options = [*samples.BUILD, "--rule", "worst-group", "--pairs", 600, "--out", work / "kit"]
    run_cli("build", work / "annotations.csv", *options)
    unkept = shutil.ignore_patterns("example_*", ".gitignore", "*.ipynb")
    shutil.copytree(work / "kit", out / "kit", ignore=unkept)
    samples.two_teams(out / "kit/reference_data/test", out / "teams")


def as_text(value, depth, indent=""):
    """JSON, with all that lies deeper than `depth` on one line."""
    if not depth:
        return json.dumps(value)
    rows = (
        f"{indent} {json.dumps(key)}: {as_text(own, depth - 1, indent + ' ')}"
        for key, own in value.items()
    )
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"


def unpinned(pins):
    """Options and words in code type. Many are values, columns of files or other tools' names."""
    word = r"(?<![\w-])--[a-z][\w-]*|(?<=`)[A-Za-z_]\w*(?=[`(])"
    return sorted(set(re.findall(word, DOCS)) - set(re.findall(r"[\w-]+", json.dumps(pins))))


def record(out):
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        pins = {
            "commands": {command: command_pins(command) for command in documented.OPTIONS},
            "python": python_pins(work / "python"),
            "json_keys": key_pins(work),
        }
        store_lists(work / "stored", out / "lists")
        store_challenge(work / "stored", out / "challenge")
    values = {
        "lists": figures.list_figures(out / "lists"),
        "challenge": figures.ranking_figures(out / "challenge"),
    }
    depths = {"commands": 2, "python": 1, "json_keys": 3, "values": 2}
    for name, value in (pins | {"values": values}).items():
        put(out / f"{name}.json", as_text(value, depths[name]) + "\n")
    print("In the docs, and in no pin:", *unpinned(pins))


if __name__ == "__main__":
    record(Path(sys.argv[1]))
