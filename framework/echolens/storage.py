"""Model files: an NPZ archive of arrays, with a JSON header under the name `header`. Nothing is pickled."""

import json
import zlib
from collections.abc import Mapping
from io import BytesIO
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import IO, TYPE_CHECKING, Any, Literal, TypeAlias
from zipfile import BadZipFile, ZipFile

import numpy as np

from echolens import limits
from echolens.errors import InputError, unknown

if TYPE_CHECKING:
    from echolens.observers.observer import Observer
    from echolens.steps.identify import LinearModel

Model: TypeAlias = "Observer | LinearModel"

FORMAT = 1
STAGING = ".echolens-writing-"
KINDS = {"observer": "echolens.observers.observer:Observer", "linear": "echolens.steps.identify:LinearModel"}
"""In the order that `load` prefers them. A model's arrays are stored as `<kind>/<name>`."""
_DAMAGE = (BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, RuntimeError, MemoryError)


def save(file: str | PathLike[str] | IO[bytes], *models: Model, source: Mapping[str, Any] | None = None) -> None:
    """Write at most one model of each kind. `source` is kept for whoever reads new data for them."""
    kinds = {model.kind: model for model in models}
    if len(kinds) != len(models) or not models:
        raise InputError("A model file holds an observer, a linear model, or one of each.")
    header = {"program": "echolens", "format": FORMAT, "models": list(kinds), "source": source}
    arrays = {f"{kind}/{name}": array for kind in kinds for name, array in kinds[kind].to_arrays().items()}
    archive = BytesIO()
    np.savez(archive, allow_pickle=False, header=json.dumps(header), **arrays)
    if not isinstance(file, str | PathLike):
        file.write(archive.getvalue())
        return
    try:
        write_whole(Path(file), archive.getvalue())
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}. Choose another place.") from None


def write_whole(path: Path, content: bytes) -> None:
    """By way of a draft, so that a failed write leaves what was there."""
    with TemporaryDirectory(prefix=STAGING, dir=path.parent) as folder:
        draft = Path(folder, "draft")
        draft.write_bytes(content)
        draft.replace(path)


def load(path: str | PathLike[str], kind: Literal["observer", "linear"] | None = None) -> Model:
    """The model in a file. Of a file with both kinds, the observer, unless `kind` is `"linear"`."""
    return read(path, kind)[0][0]


def read(path: str | PathLike[str], kind: str | None = None) -> tuple[list[Model], dict[str, Any] | None]:
    """The models in a file, or the one of this `kind`, and the `source` that was saved with them."""
    try:
        arrays = _arrays(path)
        header = json.loads(arrays["header"].item())
        if header["program"] != "echolens":
            raise ValueError("another program's header")
        if header["format"] > FORMAT:
            raise InputError(
                f"It has format {header['format']}, and this version reads up to {FORMAT}. Upgrade echolens."
            )
        if kind not in (None, *header["models"]):
            raise InputError(unknown("kind of model", kind, header["models"]))
        first, *others = sorted([kind] if kind else header["models"], key=list(KINDS).index)
        return [_model(each, arrays) for each in (first, *others)], header["source"]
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


def _model(kind: str, arrays: Mapping[str, Any]) -> Model:
    own = {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{kind}/")}
    model: Model = resolve_name(KINDS[kind]).from_arrays(own)
    return model
