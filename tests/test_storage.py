import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import echolens
from echolens import InputError, Recording, storage

# An observer from a sin t to a cos t, and the model of exp(−0.1 t) cos 2t. Never write this file again.
FORMAT_1 = Path(__file__).with_name("model_format_1.npz")
T = np.arange(600) * 0.1
SINE = Recording(T, {"position": np.sin(T)})


def rewritten(folder, entry="header", drop=None, **changes):
    with np.load(FORMAT_1) as archive:
        arrays = {name: archive[name] for name in archive if name != drop}
    arrays[entry] = json.dumps(json.loads(arrays[entry].item()) | changes)
    np.savez(path := folder / "model.npz", **arrays)
    return path


def test_a_file_of_format_1_still_opens():
    observer, linear = echolens.load(FORMAT_1), echolens.load(FORMAT_1, "linear")
    velocity = observer.apply(SINE)["velocity"]
    np.testing.assert_allclose(velocity[observer.washout :], np.cos(T)[observer.washout :], atol=1e-3)
    np.testing.assert_allclose(linear.poles, [-0.1 + 2j, -0.1 - 2j], atol=1e-3)
    assert storage.read(FORMAT_1)[1] == {"time": "t"}


@pytest.mark.parametrize("name", ["sparse_esn", pytest.param("ngrc", marks=pytest.mark.slow)])
def test_a_new_process_gives_the_same_numbers(tmp_path, name):
    settings = {"units": 30} if name == "sparse_esn" else {"delays": 2, "spacing": 3, "order": 1}
    observer = echolens.fit_observer(SINE, {"v": np.cos(T)}, echolens.create("reservoir", name, **settings), seed=7)
    observer.save(tmp_path / "model.npz")
    code = (
        "import echolens, json, math; stream = echolens.load('model.npz').stream();"
        "print(json.dumps([stream.step({'position': math.sin(n * 0.1)})['v'] for n in range(600)]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    np.testing.assert_allclose(json.loads(printed), observer.apply(SINE)["v"], atol=1e-4)


@given(share=st.floats(0, 0.999))
def test_a_truncated_file_is_refused(tmp_path_factory, share):
    whole, path = FORMAT_1.read_bytes(), tmp_path_factory.mktemp("cut") / "model.npz"
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match="damaged or cut short"):
        echolens.load(path)


@given(place=st.integers(0, FORMAT_1.stat().st_size - 1))
def test_a_changed_byte_is_refused_or_harmless(tmp_path_factory, place):
    content, path = bytearray(FORMAT_1.read_bytes()), tmp_path_factory.mktemp("changed") / "model.npz"
    content[place] ^= 0x55
    path.write_bytes(content)
    try:
        readout = echolens.load(path).reservoir.network.readout
    except InputError:
        return
    np.testing.assert_array_equal(readout, echolens.load(FORMAT_1).reservoir.network.readout)


@pytest.mark.parametrize(
    "arrays", [{"x": np.ones(3)}, {"header": "[1]"}, {"header": np.ones(3)}, {"header": np.array({}, object)}]
)
def test_a_foreign_archive_is_refused(tmp_path, arrays):
    np.savez(tmp_path / "other.npz", **arrays)
    with pytest.raises(InputError, match="not an echolens model"):
        echolens.load(tmp_path / "other.npz")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 2}, "Upgrade echolens"),
        ({"entry": "observer/header", "recipe": {"name": "gone", "settings": {}}}, "reservoir plugin 'gone'"),
        ({"drop": "observer/reservoir.bias"}, "does not fit the installed reservoir"),
    ],
)
def test_a_file_that_this_installation_cannot_run_says_why(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        echolens.load(rewritten(tmp_path, **changes))


def test_missing_files_folders_and_kinds_are_named(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        echolens.load(tmp_path / "model.npz")
    with pytest.raises(InputError, match="Cannot write"):
        echolens.load(FORMAT_1).save(tmp_path / "nowhere" / "model.npz")
    with pytest.raises(InputError, match="Choose from: observer"):
        echolens.load(rewritten(tmp_path, models=["observer"]), "linear")


def arrays_of(kind):
    with np.load(FORMAT_1) as archive:
        return [name for name in archive if name.startswith(kind) and archive[name].ndim and len(archive[name])]


@pytest.mark.parametrize("release", ["format 1", "this"])
@pytest.mark.parametrize("name", arrays_of("observer"))
def test_an_array_of_the_wrong_length_is_refused(tmp_path, name, release):
    path = tmp_path / "model.npz"
    path.write_bytes(FORMAT_1.read_bytes())
    if release == "this":
        echolens.load(path).save(path)
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(path, **arrays | {name: np.concatenate([arrays[name], arrays[name][:1]])})
    with pytest.raises(InputError, match="damaged"):
        echolens.load(path)
