"""Describes today's commands, Python names and JSON keys, in the form that the pins have."""

import inspect

import click

from fairverify.cli import root


def command_facts(name):
    """The fewest and most arguments, and each option by its flag. What is false is left out."""
    command = root
    for word in name.split():
        command = command.get_command(click.Context(command), word)
        assert command, f"there is no command {name}"
    params = command.get_params(click.Context(command))
    arguments = [param for param in params if isinstance(param, click.Argument)]
    most = None if any(param.nargs == -1 for param in arguments) else len(arguments)
    facts = {"arguments": [sum(param.required for param in arguments), most]}
    for option in (param for param in params if isinstance(param, click.Option)):
        own = {
            "required": option.required,
            "flag": option.is_flag,
            "repeats": option.multiple,
            "choices": list(getattr(option.type, "choices", [])),
        }
        own = {key: value for key, value in own.items() if value}
        if isinstance(option.default, str | int | float):
            own["default"] = option.default
        facts |= dict.fromkeys(option.opts + option.secondary_opts, own)
    return facts


def parameters(function):
    """As in a signature, such as ["path", "*", "force=False"]. There is always a "*"."""
    by_place, by_name = [], []
    for own in inspect.signature(function).parameters.values():
        text = own.name if own.default is own.empty else f"{own.name}={own.default!r}"
        if own.kind == own.POSITIONAL_ONLY:
            by_place.append("_")
        elif own.kind == own.POSITIONAL_OR_KEYWORD:
            by_place.append(text)
        elif own.kind == own.KEYWORD_ONLY:
            by_name.append(text)
    return [*by_place, "*", *by_name]


def python_value(name, owners):
    """`owners` has the packages, and an example of what each function returns."""
    owner, *members = name.split(".")
    value = owners[owner]
    for member in members:
        value = getattr(value, member)
    return value


def _objects_at(value, path):
    found = [value]
    for step in filter(None, path.replace("[]", ".[]").split(".")):
        if step == "[]":
            found = [row for own in found if isinstance(own, list) for row in own]
        else:
            found = [
                item
                for own in found
                if isinstance(own, dict)
                for key, item in own.items()
                if step in (key, "*")
            ]
    return [own for own in found if isinstance(own, dict)]


def missing_keys(value, shape):
    """Those of the shape that no object at their path has."""
    return [
        f"{path}.{key}"
        for path, keys in shape.items()
        for key in keys.split()
        if not any(key in own for own in _objects_at(value, path))
    ]


def key_paths(value, prefix=""):
    if isinstance(value, list):
        return sorted({path for item in value for path in key_paths(item, f"{prefix}[]")})
    if not isinstance(value, dict):
        return []
    return sorted(
        path
        for key, item in value.items()
        for path in (f"{prefix}.{key}", *key_paths(item, f"{prefix}.{key}"))
    )
