"""What the layouts that are plain tables share."""

from collections.abc import Callable, Sequence

from ..column_pairs import read_columns
from ..pair_list import PairList
from ..roles import Roles, has_shape
from ..source import Fit, Layout, Source


def by_roles(
    name: str,
    title: str,
    requires: str,
    roles_of: Callable[[Source], Roles | None],
    if_titled: Fit,
    headers: Sequence[Sequence[str]] = (),
) -> Layout:
    """`if_titled` is how well it fits where the header gives the roles."""

    def fits(source: Source) -> Fit:
        if not (roles := roles_of(source)):
            return Fit.NO
        return Fit.SHAPE if roles.width else if_titled

    def read(source: Source) -> PairList | None:
        return read_columns(source, roles, name) if (roles := roles_of(source)) else None

    return Layout(name, title, requires, fits, read, headers, has_columns=True)


def by_columns(
    name: str,
    title: str,
    requires: str,
    *forms: Roles,
    suits: Callable[[Source, Roles], bool] = has_shape,
) -> Layout:
    """A layout of these forms. One with titles is proven by them; for the others, `suits` tells."""

    def form_of(source: Source) -> Roles | None:
        for roles in forms if source.is_text else ():
            if suits(source, roles) if roles.width else all(map(source.sheet.titled, roles.needed)):
                return roles
        return None

    headers = [roles.needed for roles in forms if not roles.width]
    return by_roles(name, title, requires, form_of, Fit.PROVEN, headers)
