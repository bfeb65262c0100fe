"""One split's labels, as its file has them."""

from pathlib import Path

from fairverify.errors import Notice, quote
from fairverify.io.annotations import Annotations
from fairverify.io.headers import places_of
from fairverify.io.outputs import write_csv
from fairverify.io.tables import read_table
from fairverify.labels.relabelling import Relabelling


class SplitLabels(Relabelling):
    """Every column of the file is kept, also those that the protocol does not use."""

    def __init__(self, split: str, path: Path, known: Annotations, withdrawn: list[str]) -> None:
        super().__init__(split, known, withdrawn)
        table = read_table(path, ["TEMPLATE_ID"], None)
        for name in table.fields:
            if not places_of(name, ["TEMPLATE_ID", "SUBJECT_ID", *known.attributes]):
                self.frame[name] = table[name].tolist()

    def write(self, path: Path) -> None:
        write_csv(path, ["TEMPLATE_ID", *self.frame], self.frame.itertuples(name=None), force=True)

    def check_people(self) -> None:
        """An image keeps its attributes when it goes to another person."""
        kept = self.frame.drop(list(self.withdrawn))
        for correction in self.applied:
            if correction.action in ("move", "merge") and (person := self.person(correction.value)):
                for name in self.images.protocol.protected:
                    if len(set(kept[name][person == kept.SUBJECT_ID]) - {""}) > 1:
                        text = (
                            f"{correction.where}: the images of {quote(person)} now differ in "
                            f"{name}. If that is wrong, set it."
                        )
                        self.warnings.append(Notice("person-in-two-groups", text))
