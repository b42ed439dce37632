from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl import Workbook

from echolens import InputError, Recording
from echolens.reading import DataOptions, read_table, select_runs

START = datetime(2024, 3, 14, 23, 59, 59, 980_000)


def book(*rows):
    made = Workbook()
    for row in rows:
        made.active.append(row)
    return made


@pytest.fixture
def read(tmp_path):
    def save_and_read(made, **options):
        made.save(tmp_path / "book.xlsx")
        return Recording.read(tmp_path / "book.xlsx", **options)

    return save_and_read


def test_a_cover_sheet_a_title_and_durations(read):
    made = book(["Rig", 3])
    sheet = made.create_sheet("Run")
    for row in [["Ring-down"], [], [None, "Time", "y"], *([None, timedelta(seconds=n / 50), n] for n in range(-2, 8))]:
        sheet.append(row)
    assert_allclose(read(made).to_frame(), [[n / 50, n] for n in range(-2, 8)], atol=1e-12)
    with pytest.raises(InputError, match="Did you mean 'Run'"):
        read(made, sheet="Rum")


@pytest.mark.parametrize("rate", [800, 1024, 2000])
@pytest.mark.parametrize(
    "form", [lambda t: START + t, lambda t: (START + t).time(), lambda t: t], ids=["date", "clock", "duration"]
)
def test_stamps_keep_what_is_finer_than_a_millisecond(read, rate, form):
    recording = read(book(["Time", "y"], *([form(timedelta(seconds=n / rate)), n % 7] for n in range(100))))
    assert recording.uniform
    assert_allclose(recording.t, np.arange(100) / rate, atol=5e-6)


def test_a_clock_that_was_filled_down_past_midnight(read):
    made = book(["Time", "y"], *([(22 + n) / 24, n] for n in range(5)))
    for cell in made.active["A"][1:]:
        cell.number_format = "h:mm:ss"
    assert_allclose(read(made, time_unit="hour").t, range(5))


def test_sheets_are_compared_whole_and_the_others_are_named(tmp_path):
    made = book(*([n, 0] for n in range(1001)))
    longer = made.create_sheet("Run")
    for n in range(1200):
        longer.append([n, 1])
    made.save(tmp_path / "book.xlsx")
    [loaded] = select_runs([(read_table(tmp_path / "book.xlsx"), DataOptions())])
    assert len(loaded.recording) == 1200
    assert "'Sheet'" in loaded.description


def test_merged_cells_hold_for_each_of_their_rows(read):
    rows = [["A" if n == 0 else "B" if n == 3 else None, 20 * (n % 3), n % 2 == 0, 1, 2, n] for n in range(6)]
    made = book(["Run", "Time (ms)", "Probes"], [None, None, "valve", "a", "b", "y"], *rows)
    for cells in "A1:A2", "B1:B2", "C1:F1", "A3:A5", "A6:A8":
        made.active.merge_cells(cells)
    _, second = read(made, run="Run", inputs=["valve"])
    assert_array_equal(second.to_frame(), [[0, 3, 0], [0.02, 4, 1], [0.04, 5, 0]])
