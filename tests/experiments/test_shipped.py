import pytest

from echolens.experiments.document import Document
from echolens.experiments.plan import Plan
from echolens.experiments.running import validate
from echolens.experiments.shipped import shipped


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_experiment_has_valid_settings(name):
    assert Plan.of(Document.load(name)).stages


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped())
def test_every_shipped_experiment_validates_with_its_data(name):
    assert validate(name)[0].startswith("Simulated")
