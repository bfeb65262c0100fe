"""The suspect labels and what turns on them: in words, as a table, and as a page of photos."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..errors import count, in_series
from ..labels.search import Suspect
from ..labels.thumbnails import strip
from ..report.document import Document, Table, Wording
from ..report.finding import quoted, sentence
from ..report.formats import share
from .checking import Checked

_NAMED, _SAID, _PICTURED = 3, 2, 300
# Small faults add up, so those that are not decisive would still move the next answer.
_TO_THE_PAGE = "Write a page with --suspects, rule on every suspect, and give --corrections."
_ON_THE_PAGE = (
    "corrections.csv has a blank row for each suspect, in this order. Under ACTION, write keep if "
    "the label is right, or else what its REASON says. Then run again with --corrections."
)
_KINDS = {  # a claim about one, and their name
    "one_person": ("{people[0]} and {people[1]} look like one person", "possibly doubled name", ""),
    "wrong_person": ("{images[0]} may not show {people[0]}", "doubtful photo", ""),
    "two_groups": ("{people[0]} is in two groups", "person in two groups", "people in two groups"),
    "copies": ("{images[1]} looks like a copy", "near copy", "near copies"),
}


def _claim(suspect: Suspect) -> str:
    people, images = (list(map(quoted, names)) for names in (suspect.people, suspect.images))
    return _KINDS[suspect.kind][0].format(people=people, images=images)


def _counted(suspects: Sequence[Suspect]) -> str:
    parts = []
    for kind, number in Counter(suspect.kind for suspect in suspects).items():
        group, most = Counter(s.group for s in suspects if s.kind == kind).most_common(1)[0]
        where = f" ({most:,} in {quoted(group)})" if group and most > _NAMED else ""
        parts.append(count(number, *_KINDS[kind][1:]) + where)
    return in_series(parts, len(parts))


def turned_in_words(checked: Checked, how: str = _TO_THE_PAGE) -> Wording:
    decisive = [suspect for suspect in checked.suspects if suspect.decisive]
    headline = f"The answer turns on {_counted(decisive)}."
    if len(decisive) <= _NAMED:
        headline = f"{'. '.join(map(_claim, decisive))}. The answer turns on that."
    turned = [both for both in checked.conclusions if both[0] != both[1]][:_SAID]
    held = [one for one, other in checked.conclusions if one == other][:_SAID]
    sentences = [
        headline,
        sentence(f"as labelled, {'; '.join(one for one, _ in turned)}"),
        sentence(f"with what is suspect put right, {'; '.join(other for _, other in turned)}"),
        sentence(f"either way, {'; '.join(held)}" * bool(held)),
        how,
    ]
    return Wording.of(True, sentences)


def labels_text(checked: Checked) -> str:
    applied = f"{count(len(checked.rulings), 'ruling')} applied. " * bool(checked.rulings)
    if not checked.without:
        return f"{applied}No label stands out as wrong."
    if checked.is_withheld:
        return f"{applied}Suspect: {_counted(checked.suspects)}. The figures are as labelled."
    # It decides nothing, and yet a few wrong labels can multiply it.
    systems = checked.without.systems
    worst = [share(one.worst_fnmr) + f" for {one.name}" * (len(systems) > 1) for one in systems]
    return (
        f"{applied}No conclusion turns on the suspect labels: {_counted(checked.suspects)}. With "
        f"them put right, the worst-group FNMR is {in_series(worst, len(worst))}."
    )


def suspects_table(suspects: Sequence[Suspect], most: int, which: str = "suspect") -> Table:
    rows = [[_claim(s), s.group or "", "yes" * s.decisive] for s in suspects[:most]]
    rest = f" Only the first {most} of {len(suspects):,} are shown." * (len(suspects) > most)
    header = "Label to check", "Group", "Decisive"
    return Table(header, rows, f"The {which} labels.{rest}", labels=3, name="suspects")


def suspects_page(checked: Checked, paths: Mapping[str, Path | None]) -> Document:
    cases = [
        strip(f"{number}. {_claim(s)}" + " (decisive)" * s.decisive, s.photos, paths)
        for number, s in enumerate(checked.suspects[:_PICTURED], 1)
    ]
    opening = turned_in_words(checked, "") if checked.is_withheld else None
    shown = cases if paths else ["Add --images to see the photos."]
    table = suspects_table(checked.suspects, _PICTURED)
    return Document("Labels to check", [opening, labels_text(checked), _ON_THE_PAGE, *shown, table])
