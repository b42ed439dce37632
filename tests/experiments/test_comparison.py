import numpy as np
import pytest

import echolens
from echolens.experiments.comparison import Comparison, ranked


def test_systems_are_ranked_by_evidence_among_the_points_that_share_their_data():
    evidence = {("a", "1.csv"): -10.0, ("b", "1.csv"): -10 + np.log(3), ("a", "2.csv"): 50.0, ("b", "2.csv"): None}
    rows = [{"system": s, "data.file": f, "verdict": "ok", "fit.log_evidence": x} for (s, f), x in evidence.items()]
    rows = ranked(rows, swept := ["system", "data.file"])
    assert [row.get("rank") for row in rows] == [2, 1, 1, None]
    assert [row["probability"] for row in rows[:3]] == pytest.approx([0.25, 0.75, 1])
    comparison = Comparison(rows=rows, swept=swept, patterns=[], verdict="ok", warnings=())
    assert [row[0] for row in comparison.panels()[0].charts[0].rows] == ["2", "3", "1"]
    assert "rank" not in ranked([{"seed": 0, "fit.log_evidence": 1.0}], ["seed"])[0]


def test_a_figure_with_the_name_of_a_swept_key_is_kept_beside_it(ring_down):
    experiment = {"data": {"file": ring_down()}, "steps": ["identify", "forecast"]}
    [row] = echolens.run(experiment | {"sweep": {"forecast.method": ["auto"]}}).rows
    assert (row["forecast.method"], row["forecast.method.1"]) == ("auto", "linear")
