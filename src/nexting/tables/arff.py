"""Weka's ARFF, which is CSV below a header that declares each column."""

import re

from nexting.errors import InputError
from nexting.sources.lines import LONGEST_LINE, Lines
from nexting.tables import names
from nexting.tables.header import Layout

_ATTRIBUTE = re.compile(r"""(?im)^\s*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))\s*(\{|\w+)""")


def is_arff(start: bytes) -> bool:
    return bool(re.match(rb"(?i)(?:\s*+%.*+\n)*+\s*+@relation\s", start))


def arff_layout(start: Lines, ended: bool) -> Layout | None:
    """None if it is too soon."""
    header, *data = re.split(r"(?im)^[ \t]*@data\b.*\n?", start.text(), maxsplit=1)
    if not data:
        if ended or len(start.data) > 2 * LONGEST_LINE:
            raise InputError(f"{start.name} is ARFF, but has no @data line.")
        return None
    if re.search(r"(?m)^\s*\{\s*\d", data[0]):
        raise InputError(f"{start.name} is sparse ARFF, which nexting does not read.")
    kinds = {"".join(name): kind.lower() for *name, kind in _ATTRIBUTE.findall(header)}
    names.check_width(len(kinds), start.name)
    rows = re.sub(r"(?m)^\s*%.*", "", data[0])
    return Layout(
        separator="\t" if "\t" in rows and "," not in rows else ",",
        names=tuple(kinds),
        last_line=header.count("\n") + 1,
        comment="%",
        quote='"' if '"' in rows and "'" not in rows else "'",
        declared=frozenset(name for name, kind in kinds.items() if kind in ("{", "string")),
    )
