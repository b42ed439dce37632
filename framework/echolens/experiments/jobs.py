"""A point of a sweep as a job that carries its own files, and the row that it gives."""

import json
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from echolens import limits
from echolens.errors import InputError, cause
from echolens.experiments.document import Document
from echolens.experiments.execution import execute
from echolens.experiments.figures import Row, flattened, versions
from echolens.experiments.files import named_files, renamed
from echolens.experiments.plan import Plan
from echolens.threads import one_blas_thread

FAILED = "failed"


@dataclass(frozen=True)
class Job:
    """One point, with all that a worker needs: it may not see the files on this machine."""

    settings: dict[str, Any]
    files: dict[str, bytes]

    @classmethod
    def of(cls, point: Document) -> Self:
        names = named_files(point.settings)
        return cls(point.written(), {name: _content(point.locate(name), name) for name in names})

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that the row depends on."""
        contents = {name: sha256(content).hexdigest() for name, content in self.files.items()}
        return sha256(json.dumps([self.settings, contents, versions()], default=repr).encode()).hexdigest()


def evaluate(job: Job) -> Row:
    """The dotted keys of the point's `result.json`, or its error."""
    # Sums are rounded by the number of threads, so one thread gives one answer everywhere.
    with TemporaryDirectory() as folder, one_blas_thread():
        paths = {name: Path(folder, str(n), Path(name.replace("\\", "/")).name) for n, name in enumerate(job.files)}
        try:
            for name, path in paths.items():
                path.parent.mkdir()
                path.write_bytes(job.files[name])
            settings = renamed(job.settings, lambda name: str(paths[name]))
            return dict(flattened(execute(Plan.of(Document.load(settings))).figures))
        except Exception as error:
            row = failure(error)
            for name, path in paths.items():
                row["error"] = row["error"].replace(str(path), name)
            return row


def in_process(jobs: Iterable[tuple[int, Job]]) -> Generator[tuple[int, Row], None, None]:
    return ((index, evaluate(job)) for index, job in jobs)


def failure(error: BaseException) -> Row:
    return {"verdict": FAILED, "error": cause(error)}


def _content(path: Path, name: str) -> bytes:
    try:
        if path.stat().st_size > limits.FILE_BYTES:
            raise InputError(f"{name} is over the limit of {limits.FILE_BYTES >> 30} GiB. Split it.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror}. Check its name and folder.") from None
