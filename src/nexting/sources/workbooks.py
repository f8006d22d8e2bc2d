"""A sheet of a workbook as CSV text. Like such text, it may have titles, totals and stray words."""

import re
import zipfile
from io import BytesIO

import fastexcel
import numpy as np
import polars as pl

from nexting.errors import InputError
from nexting.sources.formats import unread_format

_is_date = re.compile(r"\d{4}-\d\d-\d\d").match

FEWEST_SUMMED = 3
DAY_ZERO = "1899-12-31 "  # of a cell that holds only a time of day


def sheet_as_text(content: bytes, name: str, sheet: str = "") -> bytes:
    """The sheet with this name or number, or else the first visible one that is a table."""
    try:
        book = fastexcel.read_excel(content)
        index = _named(book.sheet_names, sheet, name) if sheet else _first_table(book)
        text, numbers = (
            book.load_sheet(index, header_row=None, dtypes=kind).to_polars()
            for kind in ("string", "float")
        )
    except fastexcel.FastExcelError as error:
        if zipfile.is_zipfile(BytesIO(content)) and b"xl/workbook" not in content:
            raise unread_format(name, "a zip archive") from error
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} cannot be read as a workbook: {cause}") from error
    cells = pl.DataFrame(map(_exact, text, numbers))
    last = _row_of_sums(numbers)
    if last is not None and not any(_is_date(cell or "") for cell in cells.row(last)):
        cells = pl.concat([cells[:last], cells[last + 1 :]])
    return cells.write_csv(include_header=False).encode() if cells.width else b""


def _named(names: list[str], sheet: str, place: str) -> int:
    for spellings in names, [name.strip().casefold() for name in names]:
        for wanted in sheet, sheet.strip().casefold():
            if wanted in spellings:
                return spellings.index(wanted)
    if sheet.isdecimal() and 0 < int(sheet) <= len(names):
        return int(sheet) - 1
    raise InputError(f"{place} has no sheet {sheet!r}, but {', '.join(map(repr, names))}.")


def _first_table(book: fastexcel.ExcelReader) -> int:
    """A cover or a page of notes has a single column."""
    for index in range(len(book.sheet_names)):
        sheet = book.load_sheet(index, header_row=None, dtypes="string")
        if sheet.visible == "visible" and min(sheet.width, sheet.height) > 1:
            return index
    return 0


def _row_of_sums(numbers: pl.DataFrame) -> int | None:
    """The last row of numbers, if it adds up those above it, whatever its label."""
    values = numbers.to_numpy()
    if not len(filled := np.flatnonzero((~np.isnan(values)).any(axis=1))):
        return None
    last = values[filled[-1]]
    last, above = last[~np.isnan(last)], np.nan_to_num(values[: filled[-1], ~np.isnan(last)])
    is_telling = np.count_nonzero(above, axis=0).max() >= FEWEST_SUMMED and last.any()
    return int(filled[-1]) if is_telling and np.allclose(above.sum(axis=0), last, 1e-9, 0) else None


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """The library rounds a number to nine decimals as it makes text of it."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, text).str.strip_prefix(DAY_ZERO)
