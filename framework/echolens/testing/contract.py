"""What is asked of every kind of plugin."""

import inspect
import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

from echolens import registry


def require(holds: object, demand: str) -> None:
    if not holds:
        raise AssertionError(demand)


@contextmanager
def requiring(demand: str) -> Iterator[None]:
    """Report any error within as a failure to meet `demand`."""
    try:
        yield
    except Exception as error:
        raise AssertionError(f"{demand} {type(error).__name__}: {error}") from error


def implementation(kind: str, plugin: type | str) -> Any:
    """The plugin's class, once it is known to implement its interface."""
    found: Any = registry.find(kind, plugin) if isinstance(plugin, str) else plugin
    interface = resolve_name(registry.INTERFACES[kind])
    base = interface.__name__
    require(isinstance(found, type) and issubclass(found, interface), f"A {kind} subclasses echolens.{base}.")
    require(not inspect.isabstract(found), f"It must define {', '.join(sorted(found.__abstractmethods__))}.")
    require(issubclass(found.Options, interface.Options), f"Its Options must subclass {base}.Options.")
    return found


def configured(kind: str, plugin: type | str, settings: Mapping[str, Any]) -> tuple[Any, Any]:
    """The plugin's class and its options, once both have passed the checks that all kinds share."""
    found = implementation(kind, plugin)
    for name, field in found.Options.model_fields.items():
        require(not field.is_required(), f"The option {name!r} needs a default.")
    options = found.Options.parse(settings)
    with requiring("Options must survive being written to experiment.yaml and sent to a worker."):
        copies = (found.Options.parse(options.model_dump(mode="json")), pickle.loads(pickle.dumps(dict(options))))
    require(copies == (options, dict(options)), "Options must read back as they were written.")
    return found, options
