from pathlib import Path

import numpy as np
import pytest

import echolens


class Settings(echolens.Options):
    count: int = 1
    file: str = ""
    sizes: list[float] = []


def test_numpy_values_paths_and_tuples_are_accepted():
    found = Settings.parse({"count": np.int64(3), "file": Path("a.csv"), "sizes": (1, np.float32(2))})
    assert (found.count, found.file, found.sizes) == (3, "a.csv", [1, 2])


@pytest.mark.parametrize(
    ("settings", "key", "message"),
    [
        ({"cuont": 2}, ("cuont",), "Did you mean 'count'"),
        ({"count": "2"}, ("count",), "without quotes"),
        ({"sizes": [1, float("nan")]}, ("sizes", 1), "finite"),
    ],
)
def test_a_fault_names_its_key_and_its_fix(settings, key, message):
    with pytest.raises(echolens.InputError, match=message) as refusal:
        Settings.parse(settings)
    assert refusal.value.key == key
