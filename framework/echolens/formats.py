"""Which reader a data file goes to."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from echolens import limits, registry
from echolens.errors import InputError, under

FIRST_BYTES = 1024
SHARED_KEYS = ("encoding", "decimal", "sheet")  # of `data`: each goes to the readers that have such an option


def find_reader(path: Path, settings: Mapping[str, Any]) -> Any:
    """The reader that the keys of `data` name, or else the one that recognises the file."""
    chosen = settings.get("reader") or {}
    if not isinstance(chosen, str | Mapping):
        raise InputError("`reader` is a reader's name, or a mapping with its `name` and its options.", ("reader",))
    own = {"name": chosen} if isinstance(chosen, str) else dict(chosen)
    with opening(path):
        check_size(path, path.stat().st_size)
        name = own.pop("name", None) or _recognised(path)
    with under("reader"):
        reader = registry.find("reader", name)
        reader.Options.parse(own)
    shared = {key: settings[key] for key in SHARED_KEYS if key in reader.Options.model_fields and settings.get(key)}
    return reader(reader.Options.parse(shared | own))


def check_size(path: Path, size: int) -> None:
    """Refuse a file that is, or would unpack to, `size` bytes if that is over the limit."""
    if size > limits.FILE_BYTES:
        raise InputError(
            f"{path.name} holds {size / 1024**3:.1f} GiB; the limit is {limits.FILE_BYTES / 1024**3:g} GiB. "
            "Split it, or keep fewer rows or columns."
        )


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with `path` into a message. Each library has errors of its own for a damaged file."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check its name and folder.", ("file",)) from None
    except (IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Name a data file.", ("file",)) from None
    except Exception as error:
        raise InputError(f"{path.name} cannot be read ({error}). Save it again.", ("file",)) from error


def _recognised(path: Path) -> str:
    start = b""
    if not path.is_fifo():  # a pipe can be read only once
        with path.open("rb") as file:
            start = file.read(FIRST_BYTES)
    claims = {}
    for component, _ in registry.catalogue().offers:
        with suppress(Exception):  # a broken reader must not keep the others from their files
            if component.kind == "reader" and (reader := registry.find("reader", component.name)).recognises(
                path, start
            ):
                claims[component.name] = reader.priority
    best = [name for name, priority in claims.items() if priority == max(claims.values())]
    if len(best) != 1:
        cause = f"The readers {' and '.join(best)} each recognise" if best else "No reader recognises"
        raise InputError(f"{cause} {path.name}. Name one as `reader`; `echolens list` shows them.", ("reader",))
    return best[0]
