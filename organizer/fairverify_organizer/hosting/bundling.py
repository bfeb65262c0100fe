"""Packing a kit into the zip that a platform takes. The same kit gives the same bytes."""

import io
import json
import re
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from fairverify import FairverifyError, Reference, SubmissionError
from fairverify.errors import Notice
from fairverify.io.documents import read_text
from fairverify.io.journal import settle
from fairverify.io.local.unpacking import extra_folder
from fairverify.io.outputs import atomic_file, check_free, sha256_of
from fairverify.io.paths import BLIND_TEMPLATE, PACKAGE, REFERENCE_FILES, RULES, WITHDRAWN, Kit
from fairverify.io.template import pair_list
from fairverify.io.terminal import progress
from fairverify.io.zips import is_litter, zip_entry
from fairverify.report.document import Document, Paragraph
from fairverify.report.result import Reported

from ..building.leaks import Exposure
from ..building.phases import image_list
from . import codalab
from .manifest import Manifest
from .secrecy import Inspector

_PART_BYTES = 2 << 30
# The folders whose files the platform runs. A folder below one of them is a room of its own.
_ROOMS = ("io", "metrics", "stats", "report", "scoring")
_SHARED_FILES = ("__init__.py", "encoding.py", "errors.py", "version.py")
# Of every release. An earlier one's rooms had other names, so all its other folders are taken.
_NEVER_FOR_SCORING = ("_kit", "cli", "datasets", "faces", "mitigation", "__main__.py")


@dataclass(frozen=True)
class Bundle(Reported):
    out: Path
    platform: str
    labels: list[str]  # the references whose labels it holds
    bytes: int
    sha256: str
    warnings: list[Notice]

    def document(self) -> Document:
        labels = " and ".join(self.labels) or "no phase"
        text = (
            f"Wrote {self.out} ({self.bytes:,} bytes). It holds the labels of {labels}. Upload it "
            f"to {self.platform}, and to nowhere else."
        )
        return Document("A bundle", [Paragraph(text, wrap=False)])


def _files(folder: Path) -> dict[str, Path]:
    files = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        is_hidden = any(part.startswith(".") or part == "__pycache__" for part in name.split("/"))
        if is_hidden or is_litter(name):
            continue
        if path.is_symlink():
            raise FairverifyError(f"{path} is a link. Put the file itself there, or remove it.")
        if path.is_file():
            files[name] = path
    if not files or sum(path.stat().st_size for path in files.values()) > _PART_BYTES:
        raise FairverifyError(
            f"{folder} must hold between one file and 2 GiB. Host larger data elsewhere, and "
            "link to it."
        )
    return files


def _scoring_program(folder: Path) -> dict[str, Path]:
    """The kit's own scorer if it has one, and else the installed one."""
    if folder.is_dir():
        files = _files(folder)
        if "metadata" not in files:
            advice = extra_folder(folder, "metadata")
            fix = " Remove the folder to use fairverify's scorer."
            raise FairverifyError(f"{folder} has no file named metadata.{advice or fix}")
    else:
        files = {f"fairverify/{name}": path for name, path in _files(PACKAGE).items()}
        files |= {name: Kit.demo().scoring_program / name for name in ("metadata", "score.py")}
    is_earlier = "fairverify/scoring/job.py" not in files
    return {name: path for name, path in files.items() if _is_for_scoring(name, is_earlier)}


def _is_for_scoring(name: str, is_earlier: bool) -> bool:
    """A module that the installed package lacks is the organizer's, and stays."""
    package, _, module = name.partition("/")
    if package != "fairverify" or module in _SHARED_FILES or module.rpartition("/")[0] in _ROOMS:
        return True
    is_unknown = is_earlier or not (PACKAGE / module).exists()
    return is_unknown and module.partition("/")[0] not in _NEVER_FOR_SCORING


def _zipped(files: Mapping[str, Path | bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, file in sorted(files.items()):
            archive.writestr(zip_entry(name), file.read_bytes() if isinstance(file, Path) else file)
    return buffer.getvalue()


def _for_platform(folder: Path, reference: Reference) -> Mapping[str, Path | bytes]:
    """A phase's files. For a blind one, they hold only what participants are told anyway."""
    if not reference.rules.is_blind:
        labels = {name.lower(): path for name, path in _files(folder).items()}
        return {name: labels[name] for name in REFERENCE_FILES if name in labels}
    pairs, rules = reference.template, reference.rules
    images = (pairs.ids[code] for code in pairs.used)
    template = image_list(images).encode() if rules.wants_embeddings else pair_list(pairs)
    files = {RULES: json.dumps(rules.to_dict()).encode(), BLIND_TEMPLATE: template}
    if pairs.withdrawn is not None and len(pairs.withdrawn):
        files[WITHDRAWN] = image_list({pairs.ids[code] for code in pairs.withdrawn}).encode()
    return files


def _load_references(manifest: Manifest, allow_leaks: bool) -> dict[str, Reference]:
    names = (task["reference_data"] for task in manifest.data["tasks"])
    references = {name: Reference.load_with_groups(manifest.path(name)) for name in names}
    if len({reference.rules.submit for reference in references.values()}) > 1:
        raise FairverifyError(
            f'The phases differ in what participants upload. Give "submit" one value in the '
            f"{RULES} of {' and '.join(references)}."
        )
    leaks = []
    for name, reference in references.items():
        manifest.warnings += reference.warnings
        if not reference.baseline:
            text = f"{name} has no baseline.json, which `fairverify rank` will need."
            manifest.warnings.append(Notice("no-baseline", text))
        exposure = Exposure.of(manifest.path(name), reference)
        if exposure.leaks:
            text = f"{name} gives labels away: {'; '.join(exposure.leaks)}."
            leaks.append((Notice("labels-leak", text), exposure.fix))
    used: dict[str, str] = {}
    for phase in manifest.data["phases"]:
        signature = references[manifest.task_of(phase)["reference_data"]].signature
        if (earlier := used.setdefault(signature, phase["name"])) != phase["name"]:
            text = f"The phases {earlier} and {phase['name']} score against the same labels."
            leaks.append((Notice("phases-share-labels", text), "Give each its own reference_data."))
    for leak, fix in leaks:
        if not allow_leaks:
            raise SubmissionError(f"{leak} {fix} To bundle it as it is, add --allow-leaks.")
        manifest.warnings.append(leak)
    return references


def _withheld(kit: Kit, named: Collection[str]) -> dict[str, Reference]:
    """References that stay off the platform, as for a blind test. They are no less secret."""
    taken = {(kit.root / name).resolve() for name in named}
    folders = map(kit.reference, kit.scored_splits)
    return {
        f"{folder.relative_to(kit.root).as_posix()}/": Reference.read(folder)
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
        if source.resolve().is_relative_to(manifest.kit.reserve.resolve()):
            inspector.problems.append(f"{node[key]} is the reserve, which is never bundled.")
        if (source, key) not in names:
            if key == "reference_data":
                content = _zipped(_for_platform(source, references[node[key]]))
            elif key == "scoring_program":
                content = _zipped(_scoring_program(source))
            else:
                content = source.read_bytes() if source.is_file() else _zipped(_files(source))
            if key != "reference_data" and source.exists():  # the installed scorer has no labels
                inspector.inspect(node[key].rstrip("/"), content)
            stem = re.sub(r"\W+", "_", node[key].removesuffix(".zip"), flags=re.ASCII).strip("_")
            name = f"{stem}_{len(contents)}.zip" if f"{stem}.zip" in contents else f"{stem}.zip"
            names[source, key], contents[name] = name, content
        node[key] = names[source, key]
    return contents


def _read_pages(manifest: Manifest, inspector: Inspector) -> dict[str, bytes]:
    """The terms and the pages in UTF-8, under new names to which the manifest then points."""
    pages = {}
    for number, node in enumerate([manifest.data, *manifest.data["pages"]]):
        key, name = "file" if number else "terms", f"page_{number}.md"
        pages[name] = read_text(manifest.path(node[key])).encode()
        inspector.inspect(node[key], pages[name])
        node[key] = name
    return pages


def write_bundle(
    kit: Path, out: Path, platform: str, *, average_rank: bool, allow_leaks: bool, force: bool
) -> Bundle:
    check_free(out, force)
    settle(Kit(kit))
    manifest = Manifest(Kit(kit))
    data = manifest.data
    if average_rank:
        manifest.add_average_rank()
    references = _load_references(manifest, allow_leaks)
    withheld, phases = _withheld(Kit(kit), references), data["phases"]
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
    for number, title, part in downloads:
        held = {of for name, of in inspector.pictured if f"{name}/".startswith(f"{part}/")}
        for later in filter(held.__contains__, order[number + 1 :]):
            text = f"{part} would publish the images of {later} as early as the phase {title}."
            manifest.warnings.append(Notice("images-too-early", text))
    pages = _read_pages(manifest, inspector)
    if inspector.problems:
        problems = "".join(f"\n- {problem}" for problem in inspector.problems)
        raise SubmissionError(f"Participants could download labels. Take these out:{problems}")
    logo = manifest.path(data["image"])
    data["image"] = f"logo{logo.suffix.lower()}"
    contents[data["image"]] = logo.read_bytes()
    manifest.warnings += inspector.warnings + [
        Notice("no-template", f"No download holds the template of {name}. Publish it yourself.")
        for name in references
        if name not in inspector.templates
    ]
    last = order[len(phases) - 1]
    if not references[last].rules.is_blind and not (len(phases) == 1 and is_practice):
        text = (
            f"The last phase is not blind: this bundle holds the labels of {last}. Codabench does "
            "not keep them secret, and shows a submitter every score. To keep them off the "
            f'platform, set "scores": "blind" in {Path(last, RULES).as_posix()}.'
        )
        manifest.warnings.append(Notice("not-blind", text))
    if platform == "codalab":
        data, pages = codalab.convert(manifest, pages)
    elif manifest.columns != manifest.score_columns:
        text = "The average-rank column needs Codabench 1.29 or newer."
        manifest.warnings.append(Notice("needs-newer-codabench", text))
    definition = yaml.safe_dump(data, sort_keys=False).encode()
    with atomic_file(out, force=force) as draft, zipfile.ZipFile(draft, "w") as archive:
        # CodaLab takes the first entry with .yaml in its name.
        for name, content in ({"competition.yaml": definition} | pages | contents).items():
            method = zipfile.ZIP_STORED if name.endswith(".zip") else None
            archive.writestr(zip_entry(name), content, method)
    labels = [name for name, reference in references.items() if not reference.rules.is_blind]
    return Bundle(out, platform, labels, out.stat().st_size, sha256_of(out), manifest.warnings)
