"""Packing a kit into the zip that a platform takes. The same kit gives the same bytes."""

import io
import json
import re
import zipfile
from collections.abc import Collection, Mapping
from pathlib import Path

import yaml

from fairverify import FairverifyError, Reference, SubmissionError
from fairverify.io.documents import read_text
from fairverify.io.journal import settle
from fairverify.io.outputs import atomic_file, check_free, sha256_of
from fairverify.io.pair_files import image_list, pair_list
from fairverify.io.paths import BLIND_TEMPLATE, PACKAGE, REFERENCE_FILES, RULES, WITHDRAWN, Kit
from fairverify.io.terminal import progress
from fairverify.io.zips import extra_folder, is_litter, zip_entry

from ..building.leaks import Exposure
from . import codalab
from .manifest import Manifest
from .results import Bundle
from .secrecy import Inspector

_PART_BYTES = 2 << 30
# All of the package that scoring needs. Other rooms need libraries that the platform lacks.
SCORER = (
    "io",
    "metrics",
    "stats",
    "report",
    "scoring",
    "encoding",
    "errors",
    "version",
    "__init__",
)


def _files(folder: Path) -> dict[str, Path]:
    found = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if is_litter(name) or any(
            part.startswith(".") or part == "__pycache__" for part in name.split("/")
        ):
            continue
        if path.is_symlink():
            raise FairverifyError(f"{path} is a link. Put the file itself there, or remove it.")
        if path.is_file():
            found[name] = path
    if not found or sum(path.stat().st_size for path in found.values()) > _PART_BYTES:
        raise FairverifyError(
            f"{folder} must hold between one file and 2 GiB. Host larger data elsewhere, and "
            "link to it."
        )
    return found


def _is_for_scoring(name: str) -> bool:
    package, _, inner = name.partition("/")
    return package != "fairverify" or inner.partition("/")[0].removesuffix(".py") in SCORER


def _scoring_program(folder: Path) -> dict[str, Path]:
    """The kit's own scorer if it has one, and else the installed one."""
    if folder.is_dir():
        files = _files(folder)
        if "metadata" not in files:
            advice = (
                extra_folder(folder, "metadata") or " Remove the folder to use fairverify's scorer."
            )
            raise FairverifyError(f"{folder} has no file named metadata.{advice}")
    else:
        files = {f"fairverify/{name}": path for name, path in _files(PACKAGE).items()}
        files |= {name: Kit.demo().scoring_program / name for name in ("metadata", "score.py")}
    return {name: path for name, path in files.items() if _is_for_scoring(name)}


def _zipped(files: Mapping[str, Path | bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, file in sorted(files.items()):
            archive.writestr(zip_entry(name), file.read_bytes() if isinstance(file, Path) else file)
    return buffer.getvalue()


def _for_platform(folder: Path, reference: Reference) -> Mapping[str, Path | bytes]:
    """A phase's files. For a blind one, they hold only what participants are told anyway."""
    if not reference.rules.is_blind:
        return {
            name.lower(): path
            for name, path in _files(folder).items()
            if name.lower() in REFERENCE_FILES
        }
    pairs = reference.template
    files = {
        RULES: json.dumps(reference.rules.to_dict()).encode(),
        BLIND_TEMPLATE: image_list(pairs.ids[code] for code in pairs.used)
        if reference.rules.wants_embeddings
        else pair_list(pairs),
    }
    if pairs.withdrawn is not None and len(pairs.withdrawn):
        files[WITHDRAWN] = image_list({pairs.ids[code] for code in pairs.withdrawn})
    return files


def _load_references(manifest: Manifest, allow_leaks: bool) -> dict[str, Reference]:
    references = {
        task["reference_data"]: Reference.load_with_groups(manifest.path(task["reference_data"]))
        for task in manifest.data["tasks"]
    }
    if len({reference.rules.submit for reference in references.values()}) > 1:
        raise FairverifyError(
            f'The phases differ in what participants upload. Give "submit" one value in the '
            f"{RULES} of {' and '.join(references)}."
        )
    leaks = []
    for name, reference in references.items():
        manifest.warnings += reference.warnings
        if not reference.baseline:
            manifest.warnings.append(
                f"{name} has no baseline.json, which `fairverify rank` will need."
            )
        exposure = Exposure.of(manifest.path(name), reference)
        if exposure.leaks:
            leaks.append((f"{name} gives labels away: {'; '.join(exposure.leaks)}.", exposure.fix))
    used: dict[str, str] = {}
    for phase in manifest.data["phases"]:
        signature = references[manifest.task_of(phase)["reference_data"]].signature
        if (earlier := used.setdefault(signature, phase["name"])) != phase["name"]:
            text = f"The phases {earlier} and {phase['name']} score against the same labels."
            leaks.append((text, "Give each its own reference_data."))
    for text, fix in leaks:
        if not allow_leaks:
            raise SubmissionError(f"{text} {fix} To bundle it as it is, add --allow-leaks.")
        manifest.warnings.append(text)
    return references


def _withheld(kit: Path, named: Collection[str]) -> dict[str, Reference]:
    """References that stay off the platform, as for a blind test. They are no less secret."""
    taken = {(kit / name).resolve() for name in named}
    folders = map(Kit(kit).reference, Kit(kit).scored_splits)
    return {
        f"{folder.relative_to(kit).as_posix()}/": Reference.read(folder)
        for folder in folders
        if folder.resolve() not in taken
    }


def _pack_parts(
    manifest: Manifest, references: dict[str, Reference], inspector: Inspector
) -> dict[str, bytes]:
    """Zip every folder that the manifest names, and point the manifest at those zips."""

    names: dict[tuple[Path, str], str] = {}
    contents: dict[str, bytes] = {}
    for node, key in progress(manifest.parts, "Packing"):
        source = manifest.path(node[key])
        if source.resolve().is_relative_to(Kit(manifest.kit).reserve.resolve()):
            inspector.problems.append(f"{node[key]} is the reserve, which is never bundled.")
        if (source, key) not in names:
            if key == "reference_data":
                content = _zipped(_for_platform(source, references[node[key]]))
            else:
                content = (
                    source.read_bytes()
                    if source.is_file()
                    else _zipped(
                        _scoring_program(source) if key == "scoring_program" else _files(source)
                    )
                )
                if source.exists():  # else it is the installed scorer, with nothing of this kit
                    inspector.inspect(node[key].rstrip("/"), content)
            stem = re.sub(r"\W+", "_", node[key].removesuffix(".zip"), flags=re.ASCII).strip("_")
            names[source, key] = name = (
                f"{stem}.zip" if f"{stem}.zip" not in contents else f"{stem}_{len(contents)}.zip"
            )
            contents[name] = content
        node[key] = names[source, key]
    return contents


def write_bundle(
    kit: Path, out: Path, platform: str, *, average_rank: bool, allow_leaks: bool, force: bool
) -> Bundle:
    check_free(out, force)
    settle(Kit(kit))
    manifest = Manifest(kit)
    data = manifest.data
    if average_rank:
        manifest.add_average_rank()
    references = _load_references(manifest, allow_leaks)
    withheld, phases = _withheld(kit, references), data["phases"]
    order = [manifest.task_of(phase)["reference_data"] for phase in phases] + list(withheld)
    is_practice = order[0] != order[len(phases) - 1] or (withheld and Path(order[0]).name == "dev")
    inspector = Inspector(Kit(kit), references | withheld, order[0] if is_practice else None)
    downloads = [
        (number, phase["name"], phase[key].rstrip("/"))
        for number, phase in enumerate(phases)
        for key in ("starting_kit", "public_data")
        if key in phase
    ]
    contents = _pack_parts(manifest, references, inspector)
    manifest.warnings += [
        f"{part} would publish the images of {later} as early as the phase {title}."
        for number, title, part in downloads
        for later in order[number + 1 :]
        if any(of == later and f"{name}/".startswith(f"{part}/") for name, of in inspector.pictured)
    ]
    pages = {}
    for number, node in enumerate([data, *data["pages"]]):
        key = "terms" if node is data else "file"
        text = read_text(manifest.path(node[key])).encode()  # as UTF-8, however it was saved
        inspector.inspect(node[key], text)
        if platform == "codabench":
            node[key] = f"page_{number}.md"
            pages[node[key]] = text
    if inspector.problems:
        raise SubmissionError(
            "Participants could download labels. Take these out:"
            + "".join(f"\n- {p}" for p in inspector.problems)
        )
    logo = manifest.path(data["image"])
    data["image"] = f"logo{logo.suffix.lower()}"
    contents[data["image"]] = logo.read_bytes()
    manifest.warnings += inspector.warnings + [
        f"No download holds the template of {name}. Publish it yourself."
        for name in references
        if name not in inspector.templates
    ]
    last = order[len(phases) - 1]
    if not references[last].rules.is_blind and not (len(phases) == 1 and is_practice):
        manifest.warnings.append(
            f"The last phase is not blind: this bundle holds the labels of {last}. Codabench does "
            "not keep them secret, and shows a submitter every score. To keep them off the "
            f'platform, set "scores": "blind" in {Path(last, RULES).as_posix()}.'
        )
    if platform == "codalab":
        data, pages = codalab.convert(manifest)
        manifest.stop_on_problems()
    else:
        if any("computation" in column for column in manifest.columns):
            manifest.warnings.append("The average-rank column needs Codabench 1.29 or newer.")

    definition = yaml.safe_dump(data, sort_keys=False).encode()
    with atomic_file(out, force=force) as draft, zipfile.ZipFile(draft, "w") as archive:
        # CodaLab takes the first entry with .yaml in its name.
        for name, content in ({"competition.yaml": definition} | pages | contents).items():
            archive.writestr(
                zip_entry(name), content, zipfile.ZIP_STORED if name.endswith(".zip") else None
            )
    labels = [name for name, reference in references.items() if not reference.rules.is_blind]
    return Bundle(out, platform, labels, out.stat().st_size, sha256_of(out), manifest.warnings)
