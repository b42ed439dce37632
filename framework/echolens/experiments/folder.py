"""A folder that appears whole or not at all, and never at the cost of the user's own files."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

from echolens.errors import InputError
from echolens.storage import STAGING, write_whole

RESULT = "result.json"
FILES = (RESULT, "experiment.yaml", "validation.csv", "sweep.csv", "model.npz", "report.html")
"""The runner's own. Steps and models name the others."""
SUFFIXES = {Path(name).suffix for name in FILES}


class Folder:
    """Where results will go. Making one checks the place, so that no work is done in vain.

    With `force`, an earlier result there is replaced. Other files stay, and `inputs` are never replaced.
    """

    def __init__(self, path: str | PathLike[str], force: bool = False, inputs: Iterable[Path] = ()) -> None:
        self.name, self.force, self.inputs = str(path), force, list(inputs)
        with explaining(self.name):
            self.path = Path(path).expanduser().resolve()
            self.expect()
            self._check_free()
            with self._staging():
                pass

    def expect(self, names: Iterable[str] = (), inputs: Iterable[Path] = ()) -> None:
        """Refuse to go on if the results, with files of these `names`, would replace one of the inputs."""
        self.inputs += inputs
        for target in (self.path / name for name in (*names, *FILES, *self._earlier_files())):
            for source in self.inputs:
                if _same(source, target):
                    raise InputError(f"The results would replace the input {source}. Choose another --out.")

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """An empty folder to write in. Its files move into place together when the block ends."""
        with explaining(self.name), self._staging() as staging:
            new, old = Path(staging, "new"), Path(staging, "old")
            new.mkdir()
            yield new
            self._check_free()
            if not self.path.exists():
                self.path.parent.mkdir(parents=True, exist_ok=True)
                new.rename(self.path)
                return
            old.mkdir()
            # result.json leaves first and arrives last: it never stands beside another run's files.
            names = sorted((file.name for file in new.iterdir()), key=lambda name: name == RESULT)
            replaced = dict.fromkeys([*reversed(names), *self._earlier_files()])
            self.expect(replaced)
            leaving = [(self.path / name, old / name) for name in replaced if (self.path / name).is_file()]
            _move_together([*leaving, *((new / name, self.path / name) for name in names)])

    @property
    def nearest(self) -> Path:
        """The folder itself, or the closest above it that exists."""
        return next(folder for folder in (self.path, *self.path.parents) if folder.exists())

    def _staging(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix=STAGING, dir=self.nearest)  # renames need one file system

    def _check_free(self) -> None:
        if not self.nearest.is_dir():
            raise InputError(f"{self.nearest} is a file. Give --out the name of a folder.")
        if not self.force and holds_files(self.path):
            fix = "Choose another --out, or add --force to replace the results in it."
            raise InputError(f"The folder {self.name} already holds files. {fix}")

    def _earlier_files(self) -> list[str]:
        try:
            listed = json.loads((self.path / RESULT).read_bytes())["files"]
            return [name for name in listed if Path(name).name == name and Path(name).suffix in SUFFIXES]
        except (OSError, ValueError, LookupError, TypeError):
            return []


class NumberedFolder(Folder):
    """The first of NAME, NAME-2, … that is free when the results are whole, so commands that overlap lose nothing."""

    def __init__(self, name: str) -> None:
        self._names = (name if number == 1 else f"{name}-{number}" for number in count(1))
        super().__init__(self._next_free())

    @contextmanager
    def writing(self) -> Iterator[Path]:
        with explaining(self.name), self._staging() as staging:
            (new := Path(staging, "new")).mkdir()
            yield new
            while True:
                try:
                    new.rename(self.path)  # atomic, and refused where there are files
                    return
                except OSError:
                    if not self.path.exists():
                        raise
                self.name = self._next_free()
                self.path = self.path.with_name(self.name)

    @property
    def nearest(self) -> Path:
        return self.path.parent

    def _check_free(self) -> None:
        """Whoever takes the name meanwhile is found out by `writing`."""

    def _next_free(self) -> str:
        return next(name for name in self._names if not Path(name).is_symlink() and not holds_files(Path(name)))


def write_new_file(path: Path, text: str) -> None:
    """Write all of `text` or nothing, and over nothing."""
    with explaining(path):
        if path.exists() and (path.is_dir() or path.stat().st_size):
            raise InputError(f"{path} already exists. Move it, or name another file with --out.")
        write_whole(path, text.encode(errors="backslashreplace"))


@contextmanager
def explaining(target: object) -> Iterator[None]:
    """Word a failure to write."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"Cannot write {target}: {cause}. Mend that, or choose another --out.") from None


def holds_files(path: Path) -> bool:
    """Whether `path` is taken by more than what an interrupted run leaves."""
    if not path.is_dir():
        return path.exists()
    return any(not entry.name.startswith(".echolens-") for entry in path.iterdir())


def _same(source: Path, target: Path) -> bool:
    try:
        return source.samefile(target)
    except OSError:
        return False


def _move_together(moves: list[tuple[Path, Path]]) -> None:
    """Make every move or, after an error or an interrupt, none."""
    try:
        for source, target in moves:
            source.rename(target)
    except BaseException:
        for source, target in reversed(moves):
            if target.exists() and not source.exists():
                target.rename(source)
        raise
