import re
from pathlib import Path

import pytest
import yaml

import echolens


@pytest.mark.slow
def test_the_manuals_grey_box_simulates_the_cascaded_tanks(reference_data):
    page = (Path(__file__).parents[3] / "docs" / "equations.md").read_text("utf-8")
    experiment = yaml.safe_load(re.search(r'title="tanks.yaml"\n(.*?)```', page, re.DOTALL)[1])
    experiment["data"]["file"] = reference_data / "cascaded_tanks.csv"
    assert echolens.run(experiment)["validation.free_run.rmse.level"] <= 0.3
