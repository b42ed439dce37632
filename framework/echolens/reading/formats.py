"""Opening a file: its format by its first bytes, and text by its encoding."""

import zipfile
from os import PathLike
from pathlib import Path

from echolens.errors import InputError
from echolens.reading import arrays, labview
from echolens.reading.options import DataOptions
from echolens.reading.sheets import sheet_table
from echolens.reading.table import Table
from echolens.reading.text import text_table

ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # left to choose freely, charset-normalizer reads µs as Chinese
UNREAD: dict[bytes | tuple[bytes, ...], str] = {
    b"\xd0\xcf\x11\xe0": "an old or protected Excel workbook. Save it as .xlsx or CSV",
    b"\x89HDF": "an HDF5 file. Save the signals as CSV, NPZ or Parquet",
    b"\x1f\x8b": "compressed. Unpack it first",
    b"TDSm": "a TDMS file. Export it as .lvm or CSV",
    b"RIFF": "a sound or video file. Save its samples as CSV or NPY",
    (b'{"', b"{\n", b"{\r", b"[{", b"[[", b"[\n", b"[\r"): "JSON. Save the signals as CSV",
    (b"<?xml", b"<!DOCTYPE", b"<!doctype", b"<html"): "XML or a web page. Save the table as CSV",
}


def read_table(path: str | PathLike[str], options: DataOptions | None = None) -> Table:
    """The columns of a text, LabVIEW, Excel, MAT, NumPy or Parquet file."""
    path, options = Path(path), options or DataOptions()
    try:
        arrays.check_size(path, path.stat().st_size)
        if table := _binary_table(path, options.sheet):
            return table
        text = decode(path.read_bytes(), path.name, options.encoding)
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check its name and folder.", ("file",)) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Name a data file.", ("file",)) from None
    if not text or text.isspace():
        raise InputError(f"{path.name} is empty. Check that the export finished.", ("file",))
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if text.startswith(labview.SIGNATURE):
        return labview.labview_table(text, path.name)
    return text_table(text, path.name, decimal=options.decimal)


def decode(content: bytes, source: str, encoding: str | None = None) -> str:
    try:
        return content.decode(encoding or find_encoding(content, source)).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        message = f"{source} cannot be read as {encoding or 'text'}: {error}. Correct `encoding`."
        raise InputError(message, ("encoding",)) from None


def find_encoding(content: bytes, source: str) -> str:
    from charset_normalizer import from_bytes

    if (best := from_bytes(content, cp_isolation=ENCODINGS).best()) is None:
        raise InputError(
            f"{source} is not text in UTF-8, UTF-16 or Windows-1252, nor xlsx, MAT, NumPy or Parquet. "
            "If it is text, name its `encoding`.",
            ("file",),
        )
    return best.encoding


def _binary_table(path: Path, sheet: str | None) -> Table | None:
    if path.is_fifo():  # a pipe can be read only once
        return None
    with path.open("rb") as file:
        start = file.read(16)
    for signature, advice in UNREAD.items():
        if start.startswith(signature):
            raise InputError(f"{path.name} is {advice}.", ("file",))
    try:
        if start.startswith(b"PK\x03\x04"):
            return _archive_table(path, sheet)
        if start.startswith(b"\x93NUMPY"):
            return arrays.numpy_table(path)
        if start.startswith(b"PAR1"):
            return arrays.parquet_table(path)
        if start.startswith((b"MATLAB 5", b"MATLAB 7")) or (path.suffix.lower() == ".mat" and b"\0" in start):
            return arrays.matlab_table(path)
    except InputError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise InputError(f"{path.name} cannot be read ({error}). Save it again.", ("file",)) from error
    return None


def _archive_table(path: Path, sheet: str | None) -> Table:
    with zipfile.ZipFile(path) as archive:
        members = {member.filename: member.file_size for member in archive.infolist()}
    arrays.check_size(path, sum(members.values()))
    if "xl/workbook.xml" in members:
        return sheet_table(path, sheet)
    if all(name.endswith(".npy") for name in members):
        return arrays.numpy_table(path)
    raise InputError(f"{path.name} is neither an xlsx workbook nor an NPZ file. Unpack it, or save it as CSV.")
