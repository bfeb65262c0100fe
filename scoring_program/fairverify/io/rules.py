"""`phase.json`: what is uploaded, whether the platform may hold the labels, and how to rank."""

from dataclasses import asdict, dataclass
from pathlib import Path

from ..errors import FaultyReferenceError, quote
from ..metrics.ranked import USUAL_FMR
from .documents import is_number, read_reference_json
from .paths import RULES, files_in

MEAN_RANK, WORST_GROUP = "2020", "worst-group"
CHOICES = {
    "submit": ("pairs", "embeddings"),
    "scores": ("blind", "live"),
    "rule": (MEAN_RANK, WORST_GROUP),
    "prize": ("here", "final"),
    "levelling": ("allowed", "barred"),
    "small_groups": ("left-out", "counted"),
}


@dataclass(frozen=True)
class PhaseRules:
    submit: str = "pairs"
    scores: str = "live"
    rule: str = MEAN_RANK
    fmr: float | None = None  # the worst-group rule's target
    prize: str = "here"  # final: the kit's reserve decides, and this phase gives a shortlist
    levelling: str = "allowed"
    small_groups: str = "left-out"  # as the terms say in kits whose phase.json does not name it

    @property
    def drops_small_groups(self) -> bool:
        return self.rule == WORST_GROUP and self.small_groups == "left-out"

    @property
    def gated_fmr(self) -> float:
        """The default target behind a gate. A kit's own may be stricter than the usual one."""
        return min(self.fmr or USUAL_FMR, USUAL_FMR)

    @property
    def is_shortlist(self) -> bool:
        return self.prize == "final"

    @property
    def bars_levelling(self) -> bool:
        return self.levelling == "barred"

    @property
    def wants_embeddings(self) -> bool:
        return self.submit == "embeddings"

    @property
    def is_blind(self) -> bool:
        return self.scores == "blind"

    def to_dict(self) -> dict[str, object]:
        usual = asdict(PhaseRules())
        ranking = {key: value for key, value in asdict(self).items() if value != usual[key]}
        return {"format": 1, "submit": self.submit, "scores": self.scores, **ranking}

    @classmethod
    def of(cls, reference: Path) -> "PhaseRules":
        if not (path := files_in(reference).get(RULES)):
            return cls()
        given = read_reference_json(path, ("fmr", *CHOICES))
        fmr, given = given.pop("fmr", None), {key: str(value) for key, value in given.items()}
        is_rate = is_number(fmr) and 0 < fmr < 1
        if fmr is not None and not (is_rate and given.get("rule") == WORST_GROUP):
            raise FaultyReferenceError(
                f'{path}: "fmr" must be a rate such as 0.001, beside "rule": "{WORST_GROUP}".'
            )
        for key, value in given.items():
            if value not in CHOICES[key]:
                raise FaultyReferenceError(
                    f'{path}: "{key}" is {quote(value)}. Write {" or ".join(CHOICES[key])}.'
                )
        return cls(**given, fmr=fmr)
