import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import echolens
from echolens import testing
from echolens.registry import catalogue

# Readers are checked with their sample files, and models with the steps that make them.
SHIPPED = [
    pytest.param(each, id=each.name, marks=[pytest.mark.slow] * (each.name in ("adam", "reconstruct", "forecast")))
    for each, package in catalogue().offers
    if package == "echolens" and each.kind not in ("reader", "model")
]


@pytest.mark.parametrize("component", SHIPPED)
def test_every_shipped_component_keeps_its_contract(component):
    options = {"steps": 30_000} if component.name == "adam" else {}  # 600 units settle slowly on 1000 samples
    getattr(testing, f"check_{component.kind}")(component.name, **options)


def system(rhs):
    members = {"states": ("x", "v"), "defaults": {"k": 1.0}, "rhs": lambda self, t, y, u, params: rhs(y, params)}
    return type("Faulty", (echolens.OdeSystem,), members)


@pytest.mark.parametrize(
    ("rhs", "demand"),
    [
        (lambda y, params: [y[1], -math.sin(y[0])], "jax.numpy"),
        (lambda y, params: [y[1], -1.0 if y[0] > 0 else 1.0], "jnp.where"),
        (lambda y, params: [y[1], -params["c"] * y[0]], "KeyError"),
        (lambda y, params: [y[1]], "one equation for each of the 2 states"),
        (lambda y, params: [y[1], jnp.log(-y[0])], "finite"),
    ],
)
def test_a_faulty_system_is_caught(rhs, demand):
    with pytest.raises(AssertionError, match=demand):
        testing.check_system(system(rhs))


class Leaky(echolens.Reservoir):
    weights: jax.Array

    def __init__(self, options, input_size, key):
        self.weights = jax.random.normal(key, (input_size, 4))

    def initial_state(self):
        return jnp.zeros(4)

    def step(self, state, u):
        return state / 2 + u @ self.weights

    def features(self, state, u):
        return state


class Unseeded(Leaky):
    def __init__(self, options, input_size, key):
        self.weights = jnp.asarray(np.random.default_rng().normal(size=(input_size, 4)))


class Unforgetting(Leaky):
    def step(self, state, u):
        return state + u @ self.weights


class Narrowing(Leaky):
    def step(self, state, u):
        return state.astype(jnp.float32)


class Mistuned(Leaky):
    tunable = {"gain": (1, 2)}


@pytest.mark.parametrize(
    ("plugin", "demand"),
    [
        (Unseeded, "same key"),
        (Unforgetting, "forget"),
        (Narrowing, "shape and dtype"),
        (Mistuned, "tunable"),
        (echolens.Reservoir, "must define"),
        (dict, "subclasses echolens.Reservoir"),
    ],
)
def test_a_faulty_reservoir_is_caught(plugin, demand):
    with pytest.raises(AssertionError, match=demand):
        testing.check_reservoir(plugin)


@pytest.mark.parametrize(
    ("smooth", "demand"),
    [
        (lambda y: y[1:], "value for each sample"),
        (lambda y: np.convolve(y, np.ones(3) / 3, "same"), "must not spread"),
        (lambda y: 0.9 * y, "closer to the truth"),
    ],
)
def test_a_faulty_denoiser_is_caught(smooth, demand):
    class Faulty(echolens.Denoiser):
        def denoise(self, recording):
            signals = {name: smooth(y) for name, y in recording.measured.items()}
            return echolens.Denoised(recording=recording, signals=signals, width=dict.fromkeys(signals, 1))

    with pytest.raises(AssertionError, match=demand):
        testing.check_denoiser(Faulty)


def test_an_identifier_that_ignores_the_time_stamps_is_caught():
    class Faulty(echolens.Identifier):
        def identify(self, recording):
            even = echolens.Recording(recording.t[0] + recording.dt * np.arange(len(recording)), recording.measured)
            return dataclasses.replace(echolens.identify(even), verdict="ok")

    with pytest.raises(AssertionError, match="With gaps"):
        testing.check_identifier(Faulty)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Mean(echolens.Result):
    value: object
    verdict: str = "ok"
    warnings: tuple = ()

    def summary(self):
        return {"mean": self.value}

    def headlines(self):
        return {}

    def columns(self):
        return {"mean": [self.value]}


class Forgetful(echolens.SavedModel):
    kind = "forgetful"
    value = 1.0

    def to_arrays(self):
        return {"value": np.array(self.value)}

    @classmethod
    def from_arrays(cls, arrays):
        vars(model := cls()).update(value=0.0)
        return model


@pytest.mark.parametrize(
    ("output", "demand"),
    [
        (lambda: Mean(1.0), "must return an echolens.StepOutput"),
        (lambda: echolens.StepOutput(Mean(1j)), "result.json"),
        (lambda: echolens.StepOutput(Mean(np.random.default_rng().normal())), "same result"),
        (lambda: echolens.StepOutput(Mean(1.0, "poor_fit")), "needs a warning"),
        (lambda: echolens.StepOutput(Mean(1.0), tables={"mean.csv": {"a": [1]}}), "`files` must list"),
        (lambda: echolens.StepOutput(Mean(1.0), models=[Forgetful()]), "loaded from"),
    ],
)
def test_a_faulty_step_is_caught(output, demand):
    with pytest.raises(AssertionError, match=demand):
        testing.check_step(type("Faulty", (echolens.Step,), {"run": lambda self, context: output()}))


def test_a_trainer_that_keeps_the_guess_is_caught():
    class Faulty(echolens.Trainer):
        def train(self, training):
            [recording], guess = training.recordings, training.system.values["k"]
            x = recording.measured["x"]
            return echolens.Reconstruction(
                system=training.system,
                scheme=echolens.Scheme("rk4"),
                t=recording.t,
                run=np.zeros(len(x), int),
                states={"x": x, "v": np.gradient(x, recording.t)},
                measured={"x": x},
                fitted={"x": x},
                inputs={},
                parameters={"k": echolens.Estimate(guess, guess, guess)},
            )

    with pytest.raises(AssertionError, match="must find k"):
        testing.check_trainer(Faulty)
