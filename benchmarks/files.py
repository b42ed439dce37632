"""Reading a long recording in several dialects, and writing a table."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import echolens
from benchmarks.harness import Row, timed
from echolens.experiments.tables import write_samples

ROWS = 1_000_000
RATE = 1024  # six decimals cannot hold these stamps, as with most instruments


def rows(seed: int) -> Iterator[Row]:
    t = np.arange(ROWS) / RATE
    clean = np.sin(2 * np.pi * t)
    frame = pd.DataFrame({"t": t, "y": clean + 0.1 * np.random.default_rng(seed).normal(size=ROWS)})
    plain = frame.to_csv(index=False, float_format="%.6f")
    dated = frame.assign(t=pd.Timestamp("2024-03-14") + pd.to_timedelta(t, "s").round("us"))
    told = "pandas.read_csv, told the dialect; it neither checks nor mends time"
    dialects = [
        ("plain CSV", plain, "pandas.read_csv, left to find the separator", {"sep": None, "engine": "python"}),
        ("plain CSV", plain, told, {}),
        ("semicolons, decimal commas", plain.replace(",", ";").replace(".", ","), told, {"sep": ";", "decimal": ","}),
        ("blank-separated", plain.replace(",", "   "), told, {"sep": r"\s+"}),
        ("ISO time stamps", dated.to_csv(index=False, float_format="%.6f"), told, {"parse_dates": ["t"]}),
        ("comments among the rows", plain.replace("\n500.000000", "\n# paused\n500.000000"), told, {"comment": "#"}),
    ]
    with TemporaryDirectory() as folder:
        path = Path(folder, "run.csv")
        for name, text, peer_name, dialect in dialects:
            path.write_text(text)
            ours = timed(partial(echolens.Recording.read, path), repeats=2)
            peer = timed(partial(pd.read_csv, path, **dialect), repeats=2)
            stamps = peer.value["t"] - peer.value["t"][0]
            seconds = stamps.dt.total_seconds() if "parse_dates" in dialect else stamps
            yield Row(
                f"Read a million rows: {name}",
                ours.warm,
                ours.cold,
                f"time within {np.abs(ours.value.t - t).max():.0e} s",
                peer_name,
                peer.warm,
                f"time within {np.abs(seconds - t).max():.0e} s",
            )
        for samples in 1000, ROWS:
            table = {name: np.random.default_rng(seed).normal(size=samples) for name in "txyzabc"}
            ours = timed(partial(write_samples, path, table.items()), repeats=2)
            peer = timed(partial(pd.DataFrame(table).to_csv, path, index=False), repeats=1)
            job = f"Write {samples:,} rows of 7 columns"
            yield Row(job, ours.warm, ours.cold, "every digit", "pandas.to_csv", peer.warm, "every digit")
