import pytest

import echolens


@pytest.fixture
def run(reference_data):
    """Run an experiment file of that name from beside the recordings. Its verdict must be one of those given."""

    def outcome(name, verdicts="ok", overrides=None):
        (file,) = reference_data.parent.glob(f"*/{name}.yaml")
        found = echolens.run(file, overrides=overrides)
        assert found.verdict in verdicts.split(), found.warnings
        return found

    return outcome


@pytest.fixture
def outside():
    """The estimates whose intervals miss the given values. An open end is `None`."""

    def missed(outcome, **values):
        estimates = outcome.summary()["reconstruct"]["parameters"]
        return {
            name: estimates[name]
            for name, value in values.items()
            if ((low := estimates[name]["low"]) is not None and value < low)
            or ((high := estimates[name]["high"]) is not None and value > high)
        }

    return missed


@pytest.fixture
def solutions():
    """The named parameters of the best solution, and then those of each rival."""

    def listed(outcome, *names):
        section = outcome.summary()["reconstruct"]
        best = {name: estimate["value"] for name, estimate in section["parameters"].items()}
        found = [best, *(rival["parameters"] for rival in section["rivals"])]
        return [tuple(solution[name] for name in names) for solution in found]

    return listed
