"""Text to start from: an experiment for a data file, and a plugin's package."""

from echolens.scaffolding.experiment import experiment_text
from echolens.scaffolding.plugin import plugin_files

__all__ = ["experiment_text", "plugin_files"]
