"""Delimited text."""

from pathlib import Path
from typing import Literal

from echolens import InputError, Reader, Table, decode, table_from_text

UNREAD: dict[bytes | tuple[bytes, ...], str] = {
    (b"\x1f\x8b", b"PK\x03\x04"): "compressed, or a damaged workbook. Unpack it, or save it again",
    b"LabVIEW Measurement": "a LabVIEW file. Set `reader` to labview",  # as when it comes through a pipe
    b"RIFF": "a sound or video file. Save its samples as CSV or NPY",
    (b'{"', b"{\n", b"{\r", b"[{", b"[[", b"[\n", b"[\r"): "JSON. Save the signals as CSV",
    (b"<?xml", b"<!DOCTYPE", b"<!doctype", b"<html"): "XML or a web page. Save the table as CSV",
}


class Text(Reader):
    """Text separated by commas, semicolons, tabs, bars or blanks. It gets the files that no other reader knows."""

    priority = -2

    class Options(Reader.Options):
        encoding: str | None = None
        """Of a file that is not in UTF-8, UTF-16 or Windows-1252."""
        decimal: Literal[".", ","] | None = None
        """The decimal mark, where numbers such as 1,234 leave it in doubt."""

    @classmethod
    def recognises(cls, path: Path, start: bytes) -> bool:
        return True

    def read(self, path: Path) -> Table:
        content = path.read_bytes()
        for signature, advice in UNREAD.items():
            if content.startswith(signature):
                raise InputError(f"{path.name} is {advice}.", ("file",))
        return table_from_text(
            decode(content, path.name, self.options.encoding), path.name, decimal=self.options.decimal
        )
