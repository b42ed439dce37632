"""The scoreboard's truth against closed forms, and its judgement against answers whose errors are known."""

from types import SimpleNamespace

import numpy as np
import pytest
from benchmarks.scoreboard import Score, covers, deviations, problem
from benchmarks.scoreboard.reconstruct import KINDS, models
from benchmarks.scoreboard.reconstruct.information import cramer_rao
from benchmarks.scoreboard.reconstruct.studies import Study
from benchmarks.scoreboard.reconstruct.truth import Drive, Run, Waves
from benchmarks.scoreboard.running import indices
from benchmarks.scoreboard.tally import table

T = np.linspace(0, 5, 51)


def test_a_late_step_gives_the_closed_form():
    step = Drive(np.array([0, 1.0]), np.array([0, 1.0]), held=True)
    run = Run(models.FIRST_ORDER, {"a": 2, "b": 3, "dead": 0.25, "y": 0}, T, {"u": step})
    assert run.states["y"] == pytest.approx(1.5 * -np.expm1(-2 * np.maximum(T - 1.25, 0)), abs=1e-9)


def test_a_late_tone_is_integrated_from_its_first_value():
    cosine = Waves(0, 1, [(2, np.pi / 2)])
    run = Run(models.FIRST_ORDER, {"a": 0, "b": 1, "dead": 0.75, "y": 0}, T, {"u": cosine})
    assert run.states["y"] == pytest.approx(np.where(T < 0.75, T, 0.75 + np.sin(2 * (T - 0.75)) / 2), abs=1e-8)


def test_a_short_pulse_and_a_dose_each_add_their_amount():
    model = models.DECAY.with_term("c", "1e6 * step(t - begin) * step(end - t)")
    values = {"k": 1, "c": 0, "begin": 1.05, "end": 1.050001, "dose": 2, "time": 3.05}
    run = Run(model, values, T, switches=("begin", "end"), doses=("time",))
    expected = (T > 1.05) * np.exp(1.05 - T) + 2 * (T > 3.05) * np.exp(3.05 - T)
    assert run.states["c"] == pytest.approx(expected, rel=1e-5)


def test_a_forced_decay_has_the_variance_of_an_ornstein_uhlenbeck_process():
    run = Run(models.DECAY, {"k": 2, "c": 0}, np.arange(2000) / 2)
    assert run.forced(np.random.default_rng(0), {"c": 3})["c"].var() == pytest.approx(3**2 / (2 * 2), rel=0.1)


def test_the_bound_on_a_decay_is_the_closed_form():
    study = Study([Run(models.DECAY, {"k": 0.5, "c": 1}, T)], ["c"], ["k"], ["c"], snr_db=20)
    expected = study.sd["c"][0] / np.linalg.norm(T * np.exp(-0.5 * T)) / 0.5
    assert cramer_rao(study, study.sd).parameters["k"] == pytest.approx(expected, rel=1e-4)


def test_hares_alone_do_not_determine_the_appetite_of_lynx_even_without_noise():
    run = Run(models.LOTKA_VOLTERRA, models.LOTKA_VOLTERRA.parameters | {"hare": 30, "lynx": 5}, 4 * T)
    for unknown, determined in ("alpha", True), ("beta", False):
        study = Study([run], ["hare"], [unknown], [], snr_db=np.inf)
        assert cramer_rao(study, study.sd).determined == determined


def test_a_gain_that_the_start_absorbs_does_not_show():
    study = Study([Run(models.DECAY, {"k": 0.5, "c": 1}, T)], ["c"], ["k"], [], snr_db=40)
    assert cramer_rao(study, study.sd, {"c": 0.1 * study.signals["c"]}).fault < 0.01


def test_an_error_is_counted_by_the_half_interval_on_its_side():
    assert deviations(13, 10, 9, 11.96) == pytest.approx(3)
    assert deviations(7, 10, 9.02, 20) == pytest.approx(6)
    assert (deviations(1e9, 10, 9, None), deviations(1, 2, 2, 2), deviations(1, 2, 2, 2, accuracy=1)) == (0, np.inf, 0)
    assert (covers(10.9, 10, 9, 11), covers(11.1, 10, 9, 11)) == (1, 0)


def answer(drawn, miss):
    """Right but for its states, which are off by `miss` deviations."""
    truth = drawn.truth
    states = {name: np.concatenate([run[name] for run in truth.states]) for name in truth.states[0]}
    sd = {name: np.full(len(path), 0.01 * path.std()) for name, path in states.items()}
    parameters = {}
    for name, true in truth.parameters.items():
        runs = [{"value": value, "low": 0.9 * value, "high": 1.1 * value} for value in np.atleast_1d(true)]
        parameters[name] = runs[0] | {"runs": runs}
    return SimpleNamespace(
        verdict="ok",
        warnings=(),
        t=np.concatenate(truth.t),
        run=np.repeat(np.arange(len(truth.t)), [len(t) for t in truth.t]),
        states={name: states[name] + miss * sd[name] for name in states},
        sd=sd,
        summary=lambda: {"parameters": parameters},
    )


@pytest.mark.parametrize("kind", dict.fromkeys(KINDS))
def test_each_kind_tells_a_right_answer_from_a_wrong_one(kind):
    drawn = problem("reconstruct", 0, *indices("reconstruct", [kind], 1))
    assert drawn.judge(answer(drawn, 1)).outcome == "right"
    assert drawn.judge(answer(drawn, 200)).outcome == "wrong"


def test_a_problem_is_drawn_alike_on_its_own():
    first, again, other = (problem("reconstruct", seed, 1) for seed in (3, 3, 4))
    assert first.settings == again.settings != other.settings
    np.testing.assert_equal(first.records, again.records)


def test_a_flag_is_neither_right_nor_wrong_and_gives_no_coverage():
    scores = [Score("ok", {"k": 1}, {"held": [1]}), Score("ok", {"k": 6}, {"held": [0]})]
    scores.append(Score("poor_fit", {"k": 9}, {"held": [0]}))
    rows = [
        {"index": index, "kind": "a", "answerable": True, "seconds": 1, "outcome": score.outcome, **vars(score)}
        for index, score in enumerate(scores)
    ]
    assert all(text in table(rows) for text in ("33% of 3", "50% of 2", "Wrong with ok: 33.3%. 1"))
