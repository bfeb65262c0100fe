"""How a step of either check fails, with a message and no traceback."""


class FailedError(Exception):
    pass


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise FailedError(otherwise)
