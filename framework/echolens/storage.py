"""Model files: an NPZ archive of arrays, with a JSON header under the name `header`. Nothing is pickled."""

import json
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from io import BytesIO
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from echolens import limits, registry
from echolens.errors import InputError, unknown

FORMAT = 1
STAGING = ".echolens-writing-"
_DAMAGE = (
    BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    RuntimeError,
    MemoryError,
)


class SavedModel(ABC):
    """What model.npz can hold. Offer the class as `Component("model", kind, "module:Class")`."""

    kind: ClassVar[str]
    preference: ClassVar[int] = 0
    """Of a file with several models, `load` takes the one that has the highest."""

    @abstractmethod
    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """All that `from_arrays` needs, as arrays of numbers or text."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        """A `ValueError` or `KeyError` here tells the user that the file is damaged."""

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file that `echolens.load` opens."""
        try:
            write_whole(Path(path), archived({self.kind: self}))
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from None


def under(key: str, arrays: Mapping[str, NDArray[Any]], mark: str = ".") -> dict[str, NDArray[Any]]:
    """The arrays of one part, which were saved as `<key>.<name>`."""
    return {name.removeprefix(key + mark): array for name, array in arrays.items() if name.startswith(key + mark)}


def archived(models: Mapping[str, SavedModel], source: Mapping[str, Any] | None = None) -> bytes:
    """A model file, with each array under `<model>/<name>`. `source` is kept for whoever reads new data."""
    names = sorted(models, key=lambda name: -models[name].preference)
    kinds = {name: models[name].kind for name in names}
    arrays = {f"{name}/{part}": array for name in names for part, array in models[name].to_arrays().items()}
    header = {"program": "echolens", "format": FORMAT, "models": names, "kinds": kinds, "source": source}
    header["shapes"] = {name: np.shape(array) for name, array in arrays.items()}
    archive = BytesIO()
    np.savez(archive, allow_pickle=False, header=json.dumps(header), **arrays)
    return archive.getvalue()


def write_whole(path: Path, content: bytes) -> None:
    """By way of a draft, so that a failed write leaves what was there."""
    with TemporaryDirectory(prefix=STAGING, dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.write_bytes(content)
        draft.replace(path)


def load(path: str | PathLike[str], kind: str | None = None) -> Any:
    """The model in a file. Of several, the one of this `kind` or from the step with this `id`, or else the first."""
    return read(path, kind)[0]


def read(path: str | PathLike[str], kind: str | None = None) -> tuple[SavedModel, dict[str, Any] | None]:
    """What `load` gives, and the `source` that was saved with it."""
    try:
        arrays = _arrays(path)
        header = json.loads(arrays["header"].item())
        if header["program"] != "echolens":
            raise ValueError("another program's header")
        if header["format"] > FORMAT:
            raise InputError(
                f"It has format {header['format']}, and this version reads up to {FORMAT}. Upgrade echolens."
            )
        if any(list(arrays[name].shape) != shape for name, shape in header.get("shapes", {}).items()):
            raise ValueError("an array has changed its shape")
        kinds = {name: header.get("kinds", {}).get(name, name) for name in header["models"]}  # 0.1 names by kind
        chosen = [name for name in kinds if name == kind] or [name for name in kinds if kind in (None, kinds[name])]
        if kind and not chosen:
            raise InputError(unknown("kind of model", kind, kinds))
        return _model(chosen[0], kinds[chosen[0]], arrays), header["source"]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a model.npz.") from None
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not an echolens model, or is damaged or cut short. "
            "Use the model.npz from an output folder, or copy it again."
        ) from error


def _arrays(path: str | PathLike[str]) -> dict[str, Any]:
    with ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > limits.FILE_BYTES:
            raise InputError(f"It unpacks to over {limits.FILE_BYTES >> 30} GB, which no model does. Check the path.")
        return {
            name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
            for name in archive.namelist()
        }


def _model(name: str, kind: str, arrays: Mapping[str, Any]) -> SavedModel:
    if kind not in registry.names("model"):
        raise InputError(f"It holds a model of the kind {kind!r}. Install the package that offers that kind.")
    model: SavedModel = registry.find("model", kind).from_arrays(under(name, arrays, "/"))
    return model
