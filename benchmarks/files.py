"""Reading a long recording in several dialects, and drawing its report."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import echolens
from benchmarks.harness import Row, timed
from echolens.report import render

ROWS = 1_000_000
RATE = 1024  # six decimals cannot hold these stamps, as with most instruments


def rows(seed: int) -> Iterator[Row]:
    t = np.arange(ROWS) / RATE
    clean = np.sin(2 * np.pi * t)
    frame = pd.DataFrame({"t": t, "y": clean + 0.1 * np.random.default_rng(seed).normal(size=ROWS)})
    plain = frame.to_csv(index=False, float_format="%.6f")
    dated = frame.assign(t=pd.Timestamp("2024-03-14") + pd.to_timedelta(t, "s").round("us"))
    dialects = {
        "plain CSV": (plain, {}),
        "semicolons, decimal commas": (plain.replace(",", ";").replace(".", ","), {"sep": ";", "decimal": ","}),
        "blank-separated": (plain.replace(",", "   "), {"sep": r"\s+"}),
        "ISO time stamps": (dated.to_csv(index=False, float_format="%.6f"), {"parse_dates": ["t"]}),
        "comments among the rows": (plain.replace("\n500.000000", "\n# paused\n500.000000"), {"comment": "#"}),
    }
    with TemporaryDirectory() as folder:
        path = Path(folder, "run.csv")
        for name, (text, dialect) in dialects.items():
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
                "pandas.read_csv, told the dialect; it neither checks nor mends time",
                peer.warm,
                f"time within {np.abs(seconds - t).max():.0e} s",
            )
    smooth = echolens.Denoised(recording=ours.value, signals={"y": clean}, width={"y": 1.0})
    texts = {"title": "run", "verdict": "ok", "warnings": [], "descriptions": []}
    page = timed(partial(render, **texts, results={"denoise": smooth}, truth={}, summary={}))
    yield Row("Report on a million samples", page.warm, page.cold, f"{len(page.value.encode()) / 1e6:.2f} MB")
