"""National Instruments' TDMS files."""

from pathlib import Path
from typing import Any

import numpy as np

from echolens import Column, Reader, Table, check_size, seconds_in, table_from_arrays
from echolens_plugins.readers.extras import library


class Tdms(Reader):
    """TDMS files. A channel is named `group.channel`, and a waveform brings its own times."""

    priority = -1

    @classmethod
    def recognises(cls, path: Path, start: bytes) -> bool:
        return start.startswith(b"TDSm")

    def read(self, path: Path) -> Table:
        with library("nptdms", "tdms", path).TdmsFile.open(path) as file:
            groups = {group.name: group.channels() for group in file.groups()}
            channels = [channel for group in groups.values() for channel in group]
            check_size(path, 8 * sum(map(len, channels)))
            first = min((start for channel in channels if (start := _start(channel)) is not None), default=None)
            tree = {name: {channel.name: _value(channel, first) for channel in group} for name, group in groups.items()}
        return table_from_arrays(tree, path.name)


def _start(channel: Any) -> Any:
    """When a waveform began. LabVIEW writes its epoch, 1904, where it does not know."""
    start = channel.properties.get("wf_start_time")
    return start if isinstance(start, np.datetime64) and start > np.datetime64("1905") else None


def _value(channel: Any, first: Any) -> Any:
    """The samples, with their clock if they are a waveform. None for a spectrum."""
    properties, samples = channel.properties, channel[:]
    interval, unit = properties.get("wf_increment"), seconds_in(properties.get("wf_xunit_string") or "s")
    # Single values, appended one by one, are given an interval of 1 whatever their rate.
    if not interval or samples.dtype.kind not in "iufb" or (interval == 1 and properties.get("wf_samples") == 1):
        return samples
    if unit is None or "freq" in properties.get("wf_xname", "").lower():
        return None
    late = 0.0 if (start := _start(channel)) is None else (start - first) / np.timedelta64(1, "s")
    t = late + unit * (properties.get("wf_start_offset", 0.0) + interval * np.arange(len(samples)))
    return Column(channel.name, samples, clock=Column("wf_increment", t, "s"))
