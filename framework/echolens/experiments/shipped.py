"""The experiments that come with the package."""

from importlib.resources import files
from pathlib import Path


def shipped() -> dict[str, Path]:
    """Each shipped experiment's file, by name."""
    paths = (Path(str(entry)) for entry in files("echolens_experiments").iterdir())
    return {path.stem: path for path in sorted(paths) if path.suffix == ".yaml"}
