import pytest
from jsonschema import Draft202012Validator

from echolens.experiments.json_schema import json_schema
from echolens.experiments.shipped import shipped
from echolens.experiments.yaml_text import parse


@pytest.fixture(scope="module")
def validator():
    Draft202012Validator.check_schema(schema := json_schema())
    return Draft202012Validator(schema)


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_experiment_conforms(validator, name):
    validator.validate(parse(shipped()[name].read_text("utf-8"), name)[0])


@pytest.mark.parametrize(
    "mistake",
    [
        {"sed": 1},
        {"system": {"name": "lorens"}},
        {"system": {"name": "lorenz", "size": 4}},
        {"data": {"simulate": {"sample": 5}}},
        {"steps": [{"reconstruct": {"reservoir": {"unit": 5}}}]},
        {"steps": [{"identify": {"rule": "magic"}}]},
    ],
)
def test_an_editor_would_mark_a_mistake(validator, mistake):
    assert validator.is_valid({"data": {"file": "a.csv"}})
    assert not validator.is_valid({"data": {"file": "a.csv"}} | mistake)
