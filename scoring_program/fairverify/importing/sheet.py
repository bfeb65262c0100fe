"""A list as columns of cells, before anything is known of what they hold."""

from functools import cached_property
from itertools import chain, islice

from ..errors import Notice, quote
from ..io.headers import split_line
from ..io.local.user_table import UserTable
from .cells import Kind, Role, kind_of, role_named

FEW_VALUES = 12  # whole numbers with no more are likelier to be folds or codes than scores
_SAMPLED = 1000  # rows from the top, and as many again from all over the file


def title_warning(path: object, title: str) -> Notice:
    text = f"{quote(title)}, above the rows, was taken for a title. If it is a row, repair it."
    return Notice("title-skipped", text).about(path)


class Sheet(UserTable):
    """A table whose header may be in a list's usual words, with a sample of its cells."""

    is_title = staticmethod(role_named)

    @cached_property
    def sample(self) -> dict[int, list[str]]:
        """Some whole rows, by their lines. A list may be sorted, so its top is not enough."""
        reader, width = self.reader, len(self.names)
        step = reader.lines_below // _SAMPLED
        lines = chain(islice(reader.lines(), _SAMPLED), reader.lines(step) if step else ())
        rows = ((at, split_line(line, reader.header.separator)) for at, line in lines)
        whole = ((at, row[:width]) for at, row in rows if len(row) >= width and any(row))
        return dict(sorted((at, row) for at, row in whole if row != self.titles))

    def cells(self, name: str) -> list[str]:
        """Of the sample."""
        place = self.names.index(name)
        return [row[place] for row in self.sample.values()]

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return {name: kind_of(self.cells(name), list(self.sample)) for name in self.names}

    def named(self, name: str) -> Role | None:
        """What the header says of a column."""
        said = role_named(self.titles[self.names.index(name)]) if self.has_header else None
        # A `prediction` or a `target` with many values is a score or an id.
        is_many = said in ("decision", "label") and len(set(self.cells(name))) > FEW_VALUES
        return None if is_many or (said == "counter" and self.kinds[name] == "text") else said
