"""A sweep's finished rows, kept across an interruption."""

import json
from contextlib import suppress

from echolens.experiments.figures import Row
from echolens.experiments.folder import Folder, explaining


class Journal:
    """The finished rows by their jobs' fingerprints, in a hidden file until the output folder is whole."""

    def __init__(self, folder: Folder | None) -> None:
        self.path = folder.nearest / f".echolens-sweep-{folder.path.name}.jsonl" if folder else None
        self.rows: dict[str, Row] = {}
        for line in self.path.read_bytes().splitlines() if self.path and self.path.exists() else []:
            with suppress(ValueError, TypeError):  # the line that the interruption cut short
                self.rows.update(json.loads(line))

    def add(self, fingerprint: str, row: Row) -> None:
        if self.path:
            with explaining(self.path), self.path.open("a") as file:
                file.write("\n" + json.dumps({fingerprint: row}))

    def remove(self) -> None:
        if self.path:
            self.path.unlink(missing_ok=True)
