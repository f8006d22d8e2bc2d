"""What a file is, by its first bytes."""

import bz2
import gzip
import lzma
import re
from collections.abc import Callable
from typing import Any

from nexting.errors import InputError

START_BYTES = 512
TEXT, PARQUET, WORKBOOK = "text", "Parquet", "a workbook"
DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
}
_READ = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P)",
    "xz": rb"\xfd7zXZ",
    PARQUET: rb"PAR1[\x15\x26]",
    WORKBOOK: rb"PK\x03\x04|\xd0\xcf\x11\xe0",
}
_REFUSED = {
    "a SQLite database": rb"SQLite format 3\0",
    "a DuckDB database": rb".{8}DUCK.\0",
    "an Arrow (Feather) file": rb"ARROW1\0|FEA1\0",
    "an Avro file": rb"Obj\x01",
    "an HDF5 file": rb"\x89HDF",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "a NumPy array": rb"\x93NUMPY",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an SPSS file": rb"\$FL[23]",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "a PDF": rb"%PDF-",
    "a tar archive": rb".{257}ustar[\0 ]",
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "compressed with Zstandard": rb"\x28\xb5\x2f\xfd",
    "compressed with LZ4": rb"\x04\x22\x4d\x18",
    "XML or HTML": rb"(?i)\s*<(?:\?xml|!doctype|html>)",
    "in LIBSVM's format": rb"(?:#.*?\n)*[-+\d.,e]+(?: qid:\d+)?(?: +[1-9]\d*:[-+\d.e]+){2}",
}


def format_of(start: bytes, name: str) -> str:
    """A format that is known, but not read, is refused by its name."""
    for kind, signature in (_READ | _REFUSED).items():
        if re.match(signature, start[:START_BYTES], re.DOTALL):
            if kind in _REFUSED:
                raise unread_format(name, kind)
            return kind
    return TEXT


def unread_format(name: str, kind: str) -> InputError:
    return InputError(
        f"{name} is {kind}, which nexting does not read. Convert it to CSV or JSON Lines."
    )
