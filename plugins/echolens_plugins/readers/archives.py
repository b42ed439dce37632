"""Zip archives, which workbooks and NPZ files both are."""

from pathlib import Path

SIGNATURE = b"PK\x03\x04"


def members(path: Path, start: bytes = SIGNATURE) -> dict[str, int]:
    """The unpacked size of each member, or nothing for a file that does not `start` as an archive."""
    if not start.startswith(SIGNATURE):
        return {}
    from zipfile import ZipFile

    with ZipFile(path) as archive:
        return {member.filename: member.file_size for member in archive.infolist()}
