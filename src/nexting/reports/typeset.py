"""Tables as Markdown, LaTeX and HTML, in which users' text stays text."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element, tostring

import polars as pl

from nexting.reports.markup import tag

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",  # or it would be read as an option of the line break before it
        "*": "{*}",
    }
)


def cells(table: pl.DataFrame) -> list[list[str]]:
    """The header and rows as single lines of text, with four significant digits."""
    return [[_cell(value) for value in row] for row in (table.columns, *table.iter_rows())]


def markdown(table: pl.DataFrame) -> str:
    header, *rows = ([_escape_markdown(cell) for cell in row] for row in cells(table))
    rule = ["--:" if dtype.is_numeric() else ":--" for dtype in table.dtypes]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def latex(table: pl.DataFrame) -> str:
    """A `tabular` for the booktabs package."""
    header, *rows = map(_latex_row, cells(table))
    alignment = "".join("r" if dtype.is_numeric() else "l" for dtype in table.dtypes)
    lines = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *lines, r"\end{tabular}", ""])


def html(table: pl.DataFrame, note: str = "") -> str:
    """For a notebook, which would otherwise read `$x$` as mathematics."""
    header, *rows = cells(table)
    sides = [f"text-align: {'right' if kind.is_numeric() else 'left'}" for kind in table.dtypes]

    def line(name: str, row: Sequence[str]) -> Element:
        pairs = zip(row, sides, strict=True)
        return tag("tr", *(tag(name, text, style=side) for text, side in pairs))

    body = tag("thead", line("th", header)), tag("tbody", *(line("td", row) for row in rows))
    whole = tag("div", tag("p", note), tag("table", *body), class_="tex2jax_ignore mathjax_ignore")
    return tostring(whole, encoding="unicode", method="html")


def _cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.4g}" if isinstance(value, float) else " ".join(str(value).split())


def _escape_markdown(text: str) -> str:
    # An underscore within a word, as in step_size, is never emphasis.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _latex_row(row: Sequence[str]) -> str:
    return " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"
