import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl import Workbook
from scipy.io import savemat

from echolens import InputError, Recording, limits
from echolens.reading import DataOptions, read_table

T = np.arange(30) / 50
Y = np.cos(T).round(3) + 1
FRAME = pd.DataFrame({"t": T, "y": Y})
DATED = pd.DataFrame({"y": Y}, index=pd.date_range("2024-03-14", periods=30, freq="20ms", tz="Europe/Paris"))
RECORDS = FRAME.to_records(index=False)
WRITERS = {
    "matrix.npy": lambda path: np.save(path, np.c_[T, Y]),
    "wide.npy": lambda path: np.save(path, [T, Y]),
    "records.npy": lambda path: np.save(path, RECORDS),
    "vectors.npz": lambda path: np.savez_compressed(path, y=Y, rate=50, t=T),
    "vectors.mat": lambda path: savemat(path, {"spectrum": Y[:9], "time": T, "y": Y[:, None], "rig": "B"}),
    "structure.mat": lambda path: savemat(path, {"run": {"t": T, "y": Y}}),
    "version4.mat": lambda path: savemat(path, {"data": np.c_[T, Y]}, format="4"),
    "plain.parquet": FRAME.to_parquet,
    "dated.parquet": DATED.to_parquet,
    "plain.xlsx": FRAME.to_excel,
    "dated.xlsx": DATED.tz_localize(None).to_excel,
}


@pytest.mark.parametrize("name", WRITERS)
def test_binary_formats(tmp_path, name):
    WRITERS[name](tmp_path / name)
    recording = (
        Recording.read((tmp_path / name).rename(tmp_path / "no extension"))
        if "4" not in name
        else Recording.read(tmp_path / name)
    )
    assert_allclose(recording.t, T, atol=1e-12)
    assert_allclose(*recording.measured.values(), Y, rtol=1e-15)


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_gets_a_message(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=name):
        read_table(path)


def test_a_workbook_with_a_cover_sheet_a_title_and_durations(tmp_path):
    book = Workbook()
    book.active.append(["Rig", 3])
    sheet = book.create_sheet("Run")
    for row in [["Ring-down"], [], [None, "Time", "y"]]:
        sheet.append(row)
    for t, y in zip(T, Y, strict=True):
        sheet.append([None, datetime.timedelta(seconds=t), y])
    book.save(tmp_path / "book.xlsx")
    assert_allclose(Recording.read(tmp_path / "book.xlsx").to_frame(), FRAME, atol=1e-12)
    with pytest.raises(InputError, match="Did you mean 'Run'"):
        read_table(tmp_path / "book.xlsx", DataOptions(sheet="Rum"))


def test_an_array_of_objects_is_not_unpickled(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match="cannot be read"):
        read_table(tmp_path / "objects.npy")


@pytest.mark.parametrize(("separator", "mark"), ["\t.", "\t,", ",."])
@pytest.mark.parametrize("timed", [True, False])
def test_labview(load, separator, mark, timed):
    def segment(rows):
        header = "Channels|1|\nX0|0.0E+0|\nDelta_X|0.000977|\n***End_of_Header***||\nX_Value|y|Comment\n"
        return header + "".join(f"{f'{n / 1024:.6f}' if timed else ''}|{Y[n]}\n" for n in rows)

    start = f"LabVIEW Measurement|\nSeparator|{'Comma' if separator == ',' else 'Tab'}\n***End_of_Header***|\n|\n"
    text = start + segment(range(15)) + "|\n" + segment(range(15, 30))
    recording = load(text.replace(".", mark).replace("|", separator)).recording
    assert_allclose(recording.t, np.arange(30) / 1024, atol=5e-7)
    assert_array_equal(recording.measured["y"], Y)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(InputError, match="the limit is 2 GiB"):
        read_table(tmp_path / "huge.csv")


@pytest.mark.parametrize("name", ["zeros.npz", "zeros.mat", "zeros.parquet"])
def test_the_limit_is_on_the_unpacked_size(tmp_path, monkeypatch, name):
    zeros = {"y": np.zeros(100_000)}
    np.savez_compressed(tmp_path / "zeros.npz", **zeros)
    savemat(tmp_path / "zeros.mat", zeros, do_compression=True)
    pd.DataFrame(zeros).to_parquet(tmp_path / "zeros.parquet")
    monkeypatch.setattr(limits, "FILE_BYTES", 100_000)
    with pytest.raises(InputError, match="the limit is"):
        read_table(tmp_path / name)


def test_a_missing_file_and_a_folder(tmp_path):
    with pytest.raises(InputError, match="There is no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="cannot be read"):
        read_table(tmp_path)


def test_reading_text_imports_nothing_heavy(tmp_path):
    np.savetxt(tmp_path / "long.csv", np.c_[np.arange(9000), np.ones(9000)], delimiter=",")
    code = "import echolens, sys; echolens.Recording.read('long.csv'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not {"pandas", "jax", "scipy"} & set(loaded.stdout.split())


def test_every_reference_export_holds_the_clean_signal(reference_data):
    exports = reference_data.parent / "exports"
    t, y = np.loadtxt(exports / "clean.csv", delimiter=",", skiprows=1).T
    for path in set(exports.iterdir()) - {exports / "README.md"}:
        recording = Recording.read(path)
        [signal] = recording.measured.values()
        rows = np.rint((recording.t - recording.t[0]) * 50).astype(int)
        assert_allclose(recording.t - recording.t[0], t[rows], atol=1e-12)
        assert_array_equal(signal[~np.isnan(signal)], y[rows][~np.isnan(signal)])
        assert len(recording) == (381 if path.name == "gaps.csv" else 400)


@pytest.mark.parametrize(
    ("name", "options", "samples", "dt"),
    [
        ("cascaded_tanks.csv", {"dt": 4, "measured": ["yEst"]}, 1024, 4),
        ("coupled_carts.csv", {}, 495, 1 / 29.96),
        ("double_pendulum_1.csv", {}, 2667, 1e-3),
        ("emps.mat", {}, 24_841, 1e-3),
        ("hair_dryer.csv", {"dt": 0.08}, 1000, 0.08),
        ("impact_hammer.mat", {}, 4096, 1 / 1280),
        ("lorenz_racca_magri.csv", {}, 10_050, 0.01 / 0.906),
        ("lynx_hare.csv", {}, 21, 1),
        ("pendulum.csv", {}, 9167, 1e-3),
        ("santafe_laser.npy", {}, 10_093, 1),
        ("school_flu.csv", {"time_unit": "day"}, 14, 1),
        ("two_impacts.lvm", {}, 16_384, 1 / 1024),
    ],
)
def test_reference_recordings(reference_data, name, options, samples, dt):
    recording = Recording.read(reference_data / name, **options)
    assert (len(recording), recording.uniform) == (samples, True)
    assert recording.dt == pytest.approx(dt, rel=1e-5)
