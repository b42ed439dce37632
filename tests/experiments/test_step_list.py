import json

import pytest

import echolens
from echolens import InputError


def test_an_id_lets_a_step_repeat_and_holds_its_figures_files_and_model(ring_down, tmp_path):
    steps = ["identify", {"identify": {"id": "small"}}, "denoise", {"denoise": {"id": "again"}}]
    experiment = {"data": {"file": ring_down()}, "steps": steps}
    outcome = echolens.run(experiment, out := tmp_path / "out", overrides={"small.order": 1})
    assert (outcome["identify.order"], outcome["small"].order) == (2, 1)
    assert {"denoised.csv", "again_denoised.csv"} <= set(json.loads((out / "result.json").read_text())["files"])
    assert [echolens.load(out / "model.npz", name).order for name in (None, "small")] == [2, outcome["small.order"]]
    assert echolens.run(out / "experiment.yaml").summary() == outcome.summary()
    swept = echolens.run(experiment | {"sweep": {"small.order": [1, None]}})
    assert [row["small.order.1"] for row in swept.rows] == [1, 2]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("[identify, identify]", "appears twice. Give each an `id`"),
        ("[identify: {id: a}, denoise: {id: A}]", "appears twice"),
        ("[identify: {id: ../a}]", "cannot be an id"),
        ("[identify: {id: 3}]", "cannot be an id"),
        ("[identify: {id: verdict}]", "already means something"),
        ("[identify: {id: denoise}]", "already means something"),
        ("[identfy]", "Did you mean 'identify'"),
        ("[identify: {id: a, max_ordr: 2}]", "a.max_ordr: Unknown key"),
        ("[reconstruct]", "needs equations"),
        ("[forecast: {method: linear}, identify]", "needs `identify` before it"),
    ],
)
def test_a_bad_list_of_steps_is_refused_with_its_line(tmp_path, steps, message):
    (path := tmp_path / "a.yaml").write_text(f"data: {{file: a.csv}}\nsteps: {steps}\n")
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        echolens.run(path)
