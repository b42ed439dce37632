"""LabVIEW measurement files (`.lvm`): segments, each with a header that gives every channel its own clock."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import zip_longest
from pathlib import Path

import numpy as np

from echolens import Column, Floats, InputError, Reader, Table, decode, seconds_in

SIGNATURES = tuple(
    mark + "LabVIEW Measurement".encode(encoding)
    for mark, encoding in [(b"", "ascii"), (codecs.BOM_UTF8, "ascii"), (codecs.BOM_UTF16_LE, "utf-16-le")]
)
SPECIAL_BLOCK = re.compile(r"^\*\*\*Start_Special\*\*\*(?s:.*?)(?:\*\*\*End_Special\*\*\*.*|\Z)", re.MULTILINE)
SEGMENT_START = re.compile(r"(Channels|Notes|Test_\w+|UUT_\S+?|X_Value)\b")
ESCAPE = re.compile(r"\\(0[9AD]|2C|5C)")  # of a separator or a line end within a name
NOT_CHANNELS = ("X_Value", "Comment")
ROUNDING = 5e-7  # of `Delta_X`, which has six decimals


@dataclass
class Segment:
    tags: dict[str, list[str]]
    """The cells of each line of the header. A channel's stand in the column of its samples."""
    lines: list[int] = field(default_factory=list)
    """Where its rows are in the file, from 0."""

    def tag(self, name: str, column: int, default: str = "") -> str:
        """The first channel's serves one that has none."""
        cells = [*self.tags.get(name, ()), *[""] * (column + 2)]
        return cells[column].strip() or cells[1].strip() or default

    def number(self, name: str, column: int, default: str = "0") -> float:
        return float(self.tag(name, column, default).replace(",", "."))

    def stamp(self, column: int) -> datetime | None:
        """When the channel's samples were taken."""
        fields = re.fullmatch(
            r"(\d+)/(\d+)/(\d+) (\d+):(\d+):([\d.,]+)", f"{self.tag('Date', column)} {self.tag('Time', column)}"
        )
        if fields is None:
            return None
        year, month, day, hour, minute = map(int, fields.groups()[:5])
        return datetime(year, month, day, hour, minute) + timedelta(seconds=float(fields[6].replace(",", ".")))

    def interval(self, column: int) -> float:
        """Six decimals write 1024 Hz as 0.000977. That is undone if just one whole rate fits."""
        written = self.number("Delta_X", column, "1")
        if written <= ROUNDING or len(self.tag("Delta_X", column)) != len("0.000977"):
            return written
        slowest, fastest = np.ceil(1 / (written + ROUNDING)), np.floor(1 / (written - ROUNDING))
        return float(1 / slowest) if slowest == fastest else written


@dataclass
class Channel:
    times: list[Floats] = field(default_factory=list)
    samples: list[Floats] = field(default_factory=list)
    unit: str = "s"
    end: float = -np.inf
    """The time of the last sample so far."""
    step: float = 0.0
    joined: int = 0
    """How many segments had no later time of their own, and were put after the one before."""


class Labview(Reader):
    """LabVIEW's text files. Time comes from the X column, or else from each segment's `X0` and `Delta_X`."""

    priority = -1

    class Options(Reader.Options):
        encoding: str | None = None
        """Of a file that is not in UTF-8, UTF-16 or Windows-1252."""

    @classmethod
    def recognises(cls, path: Path, start: bytes) -> bool:
        return start.startswith(SIGNATURES)

    def read(self, path: Path) -> Table:
        text = decode(path.read_bytes(), path.name, self.options.encoding)
        separator = found[1] if (found := re.search(r"^Separator(.)", text, re.MULTILINE)) else "\t"
        # Blocks are blanked, not removed, so that messages give the file's own line numbers.
        lines = SPECIAL_BLOCK.sub(lambda block: "\n" * block[0].count("\n"), text).split("\n")
        segments = [segment for segment in _segments(lines, separator) if segment.lines]
        if not segments:
            raise InputError(f"{path.name} ends before its data, which follows a line X_Value. Export it again.")
        channels: dict[tuple[str, int], Channel] = {}
        spectra: dict[str, None] = {}
        for segment, cells in zip(segments, _numbers(segments, lines, separator, path.name), strict=True):
            headings = segment.tags["X_Value"]
            for at, heading in enumerate(headings):
                dimension = segment.tag("X_Dimension", at, "Time")
                if heading in NOT_CHANNELS:
                    continue
                if dimension.lower() == "time":
                    channel = channels.setdefault((heading, headings[:at].count(heading)), Channel())
                    _extend(channel, segment, cells, at, segments[0].stamp(1))
                else:
                    spectra[f"{heading!r} (against {dimension})"] = None
        if not channels:
            raise InputError(f"{path.name} has no signal in time, only {', '.join(spectra)}. Save the waveforms.")
        notes = [f"skipped {', '.join(spectra)}"] if spectra else []
        if joined := max(channel.joined for channel in channels.values()):
            notes.append(f"joined {joined + 1} segments end to end")
        return Table(path.name, _columns(channels), notes=tuple(notes))


def _segments(lines: list[str], separator: str) -> Iterator[Segment]:
    """A header ends with the line X_Value, and takes the tags that it lacks from the header before."""
    segment, in_header = Segment({}), True
    for index, line in enumerate(lines):
        if not in_header and line[:1].isalpha() and SEGMENT_START.match(line):
            yield segment
            kept = {tag: cells for tag, cells in segment.tags.items() if tag not in ("X_Dimension", "X_Unit_Label")}
            segment, in_header = Segment(kept), True
        if in_header:
            cells = line.rstrip(separator).split(separator)
            segment.tags[cells[0]] = cells
            in_header = cells[0] != "X_Value"
        elif line.strip(separator):
            segment.lines.append(index)
    yield segment


def _numbers(segments: list[Segment], lines: list[str], separator: str, source: str) -> list[Floats]:
    """The columns of each segment, without its comments. All segments are parsed at once."""
    rows = []
    for segment in segments:
        width = len([name for name in segment.tags["X_Value"] if name != "Comment"])
        rows += [lines[index].split(separator)[:width] for index in segment.lines]
    headings = max((segment.tags["X_Value"] for segment in segments), key=len)
    cells = list(zip_longest(*rows, fillvalue=""))
    columns = [Column(name, cells[at] if at < len(cells) else [""] * len(rows)) for at, name in enumerate(headings)]
    places = [index + 1 for segment in segments for index in segment.lines]
    table = Table(source, columns, places, "," if "," in segments[0].tag("X0", 1) else ".")
    numbers = np.array(
        [table.numbers(column) if any(column.cells) else np.full(len(rows), np.nan) for column in columns]
    )
    return np.split(numbers, np.cumsum([len(segment.lines) for segment in segments])[:-1], axis=1)


def _extend(channel: Channel, segment: Segment, cells: Floats, at: int, first: datetime | None) -> None:
    """Add the samples in the column `at` of a segment, with their times."""
    samples = cells[at]
    written = _written_times(segment, cells, at)
    step = segment.interval(at)
    t = segment.number("X0", at) + step * np.arange(len(samples)) if written is None else written
    present = ~np.isnan(t)
    if written is None and segment.number("Samples", at) < max(_counts(segment).values()):
        present &= np.logical_or.accumulate(~np.isnan(samples[::-1]))[::-1]  # a short channel ends in empty cells
    if not present.any():
        return
    seconds = seconds_in(label := segment.tag("X_Unit_Label", at, "s"))
    if seconds is None:
        channel.unit, seconds = label, 1.0
    t, step = t[present] * seconds, step * seconds
    # `X0` counts from the segment's stamp. Some writers move one from segment to segment, some the other, some both.
    stamp = segment.stamp(at)
    late = (stamp - first).total_seconds() if stamp and first else 0.0
    if t[0] <= channel.end or t[0] < late / 2:
        t = t + late
    if written is None and channel.times:
        following = channel.end + channel.step
        if t[0] < following + max(channel.step / 2, ROUNDING * len(channel.times[-1])):
            channel.joined += bool(t[0] <= channel.end)
            t = following + step * np.arange(len(t))
    channel.times.append(t)
    channel.samples.append(samples[present])
    channel.end, channel.step = t[-1], step


def _counts(segment: Segment) -> dict[int, float]:
    """The number of samples of the channel in each column."""
    return {
        at: segment.number("Samples", at) for at, name in enumerate(segment.tags["X_Value"]) if name not in NOT_CHANNELS
    }


def _written_times(segment: Segment, cells: Floats, at: int) -> Floats | None:
    """A channel's X column. A single one belongs to the first of the longest channels, and those at its rate."""
    own = segment.tags["X_Value"].count("X_Value") > 1
    times: Floats = cells[at - 1 if own else 0]
    counts = _counts(segment)
    longest = max(counts, key=counts.__getitem__)
    shared = all(segment.number(tag, at) == segment.number(tag, longest) for tag in ("X0", "Delta_X"))
    return times if (own or shared) and not np.isnan(times).all() else None


def _columns(channels: dict[tuple[str, int], Channel]) -> list[Column]:
    """The first channel's clock, and then each channel with its own."""
    clocks: list[Column] = []
    columns = []
    for (heading, _), channel in channels.items():
        t, samples = (np.concatenate([[], *parts]) for parts in (channel.times, channel.samples))
        same = (clock for clock in clocks if clock.unit == channel.unit and np.array_equal(clock.cells, t))
        if (clock := next(same, None)) is None:
            clocks.append(clock := Column("X_Value", t, channel.unit))
        columns.append(Column(ESCAPE.sub(lambda code: chr(int(code[1], 16)), heading).strip(), samples, clock=clock))
    return [clocks[0], *columns]
