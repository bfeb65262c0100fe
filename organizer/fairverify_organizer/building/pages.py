"""A new kit's manifest, pages and starting kit, made from the demo's."""

import json
import re
import shutil
from datetime import date, timedelta
from pathlib import Path

from fairverify.io.documents import read_text
from fairverify.io.outputs import write_text
from fairverify.io.paths import RESERVE, Kit
from fairverify.io.protocol import Protocol
from fairverify.io.rules import PhaseRules

from .phases import SplitSize

_PHASE_DAYS = (0, 59, 60, 66)  # the start and the end of each phase, from the first day
# The demo's pages mark the passages that depend on the rules, as <!-- name -->...<!-- /name -->.
_PASSAGE = re.compile(r"<!-- (\w+) -->\n(.*?)<!-- /\1 -->\n", re.S)
_VARIANTS = Path(__file__).with_name("passages")  # what each rule puts in their place


def _follow_rules(kit: Kit, rules: PhaseRules) -> None:
    variants = {
        "embeddings": rules.wants_embeddings,
        "blind": rules.is_blind,
        "worst_group": rules.fmr,
        "final": rules.is_shortlist,
        "levelling": rules.bars_levelling,
    }
    texts = (read_text(_VARIANTS / f"{name}.md") for name, holds in variants.items() if holds)
    passages = dict[str, str](_PASSAGE.findall("".join(texts).format(fmr=rules.fmr)))
    for path in (*kit.pages.glob("*.md"), *kit.starting_kit.glob("*.md")):
        text = _PASSAGE.sub(lambda m: passages.get(m[1], str(m[2])), read_text(path))
        write_text(path, re.sub(r"\n{3,}", "\n\n", text), force=True)
    if rules.wants_embeddings or rules.is_shortlist:
        shutil.rmtree(example := kit.starting_kit / "example_entry")
        (kit.starting_kit / "example_embed_entry").rename(example)


def _manifest(title: str, start: date, rules: PhaseRules) -> str:
    """The demo's is edited as text, so that it keeps its comments."""
    text = Kit.demo().manifest.read_text(encoding="utf-8")
    if rules.wants_embeddings:
        text = re.sub("(Submit scores for|Score the pairs of)", "Embed the images of", text)
    text = re.sub(r"(?m)(?<=^title: ).*", lambda _: json.dumps(title, ensure_ascii=False), text)
    text = re.sub(r"(?m)(?<=^description: ).*", "Verify faces accurately and fairly.", text)
    days = (start + timedelta(day) for day in _PHASE_DAYS)
    return re.sub(r'(?m)^( +(?:start|end): ")[\d-]+', lambda key: f"{key[1]}{next(days)}", text)


def write_pages(kit: Kit, title: str, start: date, rules: PhaseRules) -> None:
    source = Kit.demo()
    shutil.copytree(source.pages, kit.pages)
    skipped = shutil.ignore_patterns("*.csv", "*.zip", ".*", "__pycache__")
    shutil.copytree(source.starting_kit, kit.starting_kit, ignore=skipped, dirs_exist_ok=True)
    _follow_rules(kit, rules)
    write_text(kit.manifest, _manifest(title, start, rules))


def write_data_page(kit: Kit, protocol: Protocol, splits: dict[str, SplitSize]) -> None:
    rows = "".join(
        f"| {name} | {split.people:,} | {split.images:,} | {split.pairs or 0:,} |\n"
        for name, split in splits.items()
    )
    protected, legitimate = (
        ", ".join(f"`{n}`" for n in names) or "none"
        for names in (protocol.protected, protocol.legitimate)
    )
    write_text(
        kit.pages / "data.md",
        "# Data\n\nNo person is in more than one split. A phase's images are dealt into blocks of "
        "one size, and every pair within a block is scored."
        f"{' The reserve is paired otherwise, and is never published.' * (RESERVE in splits)}\n\n"
        f"| Split | People | Images | Pairs |\n|---|---|---|---|\n{rows}\n"
        f"Protected attributes: {protected}. Legitimate attributes: {legitimate}.\n\n"
        "The starting kit has the templates, and the training labels in `train_annotations.csv`. "
        "Each image is named `TEMPLATE_ID.jpg`.\n\n"
        "TODO: say where to download the images, where they come from, and who labelled them.\n",
        force=True,
    )
