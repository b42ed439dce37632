import pytest

import echolens
from echolens.experiments.document import Document
from echolens.experiments.plan import Plan
from echolens.experiments.shipped import shipped


@pytest.mark.parametrize("name", shipped())
def test_every_shipped_experiment_has_valid_settings(name):
    assert Plan.of(Document.load(name)).stages


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped())
def test_every_shipped_experiment_finds_what_was_simulated(name, tmp_path):
    """A sweep runs at its last point."""
    axes = Document.load(name).settings.get("sweep", {})
    outcome = echolens.run(name, tmp_path / "out", overrides={key: values[-1] for key, values in axes.items()})
    figures = outcome.summary()
    assert outcome.verdict == "ok", outcome.warnings
    assert "could not be" not in (tmp_path / "out" / "report.html").read_text()
    if "reconstruct" in figures:
        assert max(figures["reconstruct"]["nrmse"].values()) < 0.15
    if "identify" in figures:  # each of these is Hossain's oscillator
        assert outcome["identify.order"] == 2
        assert outcome["identify.modes.0.frequency_hz.value"] == pytest.approx(0.1883, rel=0.02)
    if "discover" in figures:  # Lorenz has seven terms
        assert len(outcome["discover"].terms) == 7 and max(figures["discover"]["nrmse"].values()) < 0.01
    if "forecast" in figures:
        assert outcome["forecast.valid_time"] > 3
