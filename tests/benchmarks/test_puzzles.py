"""The flows' notation against the equations written out, and a small board of the discovery benchmark."""

import numpy as np
import pytest
from benchmarks import puzzles
from benchmarks.attractors import KNOWN, monomial


def test_the_notation_gives_the_terms_of_rossler():
    expected = {"x y": -1, "x z": -1, "y x": 1, "y y": 0.2, "z ": 0.2, "z z": -5.7, "z xz": 1}
    assert {" ".join(key): value for key, value in KNOWN["rossler"].terms.items()} == expected
    assert [monomial(formula) for formula in ("1", "y * x**2")] == ["", "xxy"]


@pytest.mark.slow
def test_chaotic_flows_are_found_whole_and_with_a_state_hidden():
    rng, flows = np.random.default_rng(0), list(KNOWN.values())[:5]
    drawn = [puzzles.whole(flow, 0.1, rng) for flow in flows] + [puzzles.gapped(flow, 0.1, rng, 1) for flow in flows]
    assert sum(puzzle.found(puzzle.solve()) == puzzle.wanted for puzzle in drawn) >= 9
