import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xlwt
from nptdms import ChannelObject, TdmsWriter
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from echolens import InputError, Recording, limits
from echolens.reading import read_table
from echolens.testing import check_reader

T = np.arange(30) / 50
Y = np.cos(T).round(3) + 1
FRAME = pd.DataFrame({"t": T, "y": Y})
DATED = pd.DataFrame({"y": Y}, index=pd.date_range("2024-03-14", periods=30, freq="20ms", tz="Europe/Paris"))
RECORDS = FRAME.to_records(index=False)


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["run/time"], file["run/y"] = 1000 * T, Y
        file["run/time"].attrs["units"] = "ms"


def write_mat_73(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["run/t"], file["run/y"], file["title"] = T[None], Y[None], np.uint16([[65], [66]])
        for name, kind in {"run": "struct", "run/t": "double", "run/y": "double", "title": "char"}.items():
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_tdms(path):
    with TdmsWriter(path) as file:
        waveforms = [("fast", -Y, 0.005), ("y", Y, 0.02)]
        file.write_segment([ChannelObject("rig", name, y, {"wf_increment": dt}) for name, y, dt in waveforms])


def write_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Run")
    for row, cells in enumerate([("t", "y"), *zip(T, Y, strict=True)]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(path)


WRITERS = {
    "groups.h5": write_hdf5,
    "version73.mat": write_mat_73,
    "waveforms.tdms": write_tdms,
    "old.xls": write_xls,
    "open.ods": FRAME.to_excel,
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


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"waveforms.tdms", "old.xls"}))
def test_a_truncated_file_gets_a_message(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=name):
        read_table(path)


def test_an_array_of_objects_is_not_unpickled(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    with pytest.raises(InputError, match="cannot be read"):
        read_table(tmp_path / "objects.npy")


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


@pytest.mark.parametrize(
    ("name", "module", "extra"), [("groups.h5", "h5py", "hdf5"), ("waveforms.tdms", "nptdms", "tdms")]
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module, extra):
    WRITERS[name](tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf"echolens\[{extra}\]"):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("reader", "name"),
    [("hdf5", "groups.h5"), ("matlab_73", "version73.mat"), ("matlab", "vectors.mat"), ("tdms", "waveforms.tdms"),
     ("workbook", "dated.xlsx"), ("numpy", "vectors.npz"), ("pandas", "dated.parquet")],
)  # fmt: skip
def test_the_shipped_readers_keep_the_contract(tmp_path, reader, name):
    WRITERS[name](tmp_path / name)
    check_reader(reader, tmp_path / name)


def test_a_reader_can_be_named_with_its_options(load):
    assert load("t;y\n0;1.250\n1;980\n", reader={"name": "text", "decimal": ","}).recording.measured["y"][0] == 1250
    with pytest.raises(InputError, match="Did you mean 'text'") as caught:
        load("t,y\n0,1\n1,2\n", reader="txt")
    assert caught.value.key[0] == "reader"


@pytest.mark.parametrize("path", sorted((Path(__file__).parent / "awkward").iterdir()), ids=lambda path: path.name)
def test_an_awkward_file_holds_the_ring_down(path):
    """Each is 0.3 + 2 exp(-t / 4) cos(4πt) with noise of 0.02, in 400 samples unless its name says otherwise."""
    recording = Recording.read(path)
    t, [y] = recording.t - recording.t[0], recording.measured.values()
    expected = {"gap_between_segments.lvm": 363, "two_rates.lvm": 300, "float32_overload.parquet": 398}
    assert np.isfinite(y).sum() == expected.get(path.name, 400)
    assert np.nanmax(np.abs(y - 0.3 - 2 * np.exp(-t / 4) * np.cos(4 * np.pi * t))) < 0.08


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
