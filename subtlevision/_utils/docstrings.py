"""Complete numpydoc docstrings from descriptions that are each written once."""

import inspect
import re
from collections.abc import Iterable, Mapping

_SECTION = re.compile(r"^(?=\w[\w ]*\n-{3,}$)", re.MULTILINE)
_ENTRY = re.compile(r"^(\w+(?:, \w+)*) : (.*(?:\n {4}.*)*)", re.MULTILINE)
_HEADING = "Parameters\n----------\n"


def described_parameters(docstring: str | None) -> dict[str, str]:
    """Each name under "Parameters", with its type and the indented lines that follow."""
    sections = _SECTION.split(inspect.cleandoc(docstring or ""))
    own = "".join(section for section in sections if section.startswith(_HEADING))
    return {name: text for names, text in _ENTRY.findall(own) for name in names.split(", ")}


def with_parameters(
    docstring: str, parameters: Iterable[inspect.Parameter], known: Mapping[str, str]
) -> str:
    """The docstring with an entry and a default for each parameter, its own or from `known`."""
    descriptions = {**known, **described_parameters(docstring)}
    entries = [
        _entry(parameter, descriptions[parameter.name])
        for parameter in parameters
        if parameter.name in descriptions
    ]
    summary, *sections = _SECTION.split(inspect.cleandoc(docstring))
    parts = [summary]
    if entries:
        parts.append(_HEADING + "\n".join(entries))
    parts += [section for section in sections if not section.startswith(_HEADING)]
    return "\n\n".join(part.strip() for part in parts) + "\n"


def _entry(parameter: inspect.Parameter, description: str) -> str:
    kind, newline, text = description.partition("\n")
    kind = kind.partition(", default=")[0]  # A subclass may have changed it.
    default = parameter.default
    if default is not parameter.empty:
        shown = default.__name__ if inspect.isroutine(default) else repr(default)
        kind += f", default={shown}"
    return f"{parameter.name} : {kind}{newline}{text}"
