import math
import re
from contextlib import suppress

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from echolens import InputError, limits
from echolens.formulas.expressions import Expression, evaluate


def value(text, **scope):
    with jax.enable_x64(True):
        return float(Expression(text, list(scope), ("equations", "x"))(scope))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x**2", -9),
        ("2^x + 1", 9),
        ("(-x)**3", -27),
        ("x**-1", 1 / 3),
        ("1e-3 * x + 2.E1", 20.003),
        ("2·x² − x × 1", 15),
        ("max(x, 4) + min(x, 4) + clip(x, 0, 1)", 8),
        ("sin(pi / 2) + abs(-x) * sign(-x)", -2),
        ("x +\n  1", 4),
    ],
)
def test_arithmetic(text, expected):
    assert value(text, x=3.0) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["lambda", "S", "I", "E", "beta", "in", "True", "θ", "µ", "_x", "x_1", "e"])
def test_any_identifier_is_an_ordinary_name(name):
    assert value(f"2 * {name}", **{name: 4.0}) == 8


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__import__('os')", "not arithmetic"),
        ("open(x)", "Unknown function"),
        ("x.real", "not arithmetic"),
        ("x if x else 1", "not arithmetic"),
        ("[x][0]", "not arithmetic"),
        ("x > 1", "not arithmetic"),
        ("2x", "every product with"),
        ("'text'", "not arithmetic"),
        ("", "not arithmetic"),
        ("sigm * x", "Did you mean 'sigma'"),
        ("sin(x, x)", "takes 1 argument"),
        ("1e999", "too large"),
        ("-" * (limits.EXPRESSION_DEPTH + 2) + "x", "nested"),
        ("sin(1+x*" * 150 + "x" + ")" * 150, "nested"),
        ("x+" * limits.EXPRESSION_CHARACTERS + "x", "characters"),
    ],
    ids=lambda text: text[:20],
)
def test_anything_else_is_refused_with_its_cause(text, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        value(text, x=1.0, sigma=1.0)
    assert refusal.value.key == ("equations", "x")


def test_a_long_sum_is_not_a_deep_one():
    assert value(" + ".join(f"{k} * x" for k in range(1050)), x=2.0) == 1049 * 1050


@given(st.text("x12.+-*/() ", max_size=12).filter(lambda text: text.count("**") < 2))
@settings(max_examples=300)
def test_whatever_is_accepted_has_the_precedence_of_python(text):
    with suppress(InputError, ArithmeticError), np.errstate(all="ignore"):
        found = evaluate(Expression(text, ["x"], ()).tree, {"x": 1.5}, np)
        expected = eval(re.sub(r"[\d.]+", lambda number: repr(float(number[0])), text), {"x": 1.5})
        assert isinstance(expected, complex) or found == pytest.approx(expected)


def test_a_tower_of_powers_overflows_at_once():
    assert value("9**9**9**9") == math.inf


def test_the_square_root_of_an_empty_tank_has_a_slope():
    root = Expression("sqrt(max(h, 0))", ["h"], ())
    assert [float(jax.grad(lambda h: root({"h": h}))(h)) for h in (-1.0, 0.0, 4.0)] == [0, 0, 0.25]


def combined(parts):
    operations = {"+": lambda a, b: a + b, "-": lambda a, b: a - b, "*": lambda a, b: a * b}
    return st.builds(
        lambda a, sign, b: (f"({a[0]} {sign} {b[0]})", operations[sign](a[1], b[1])),
        parts,
        st.sampled_from(list(operations)),
        parts,
    ) | st.builds(lambda a: (f"tanh({a[0]})", math.tanh(a[1])), parts)


leaves = st.just(("x", 0.7)) | st.floats(0, 10).map(lambda number: (repr(number), number))


@given(st.recursive(leaves, combined, max_leaves=8))
def test_formulas_agree_with_python(formula):
    assert value(formula[0], x=0.7) == pytest.approx(formula[1], rel=1e-9, abs=1e-9)


@given(st.text("x1e.+-*/^(), sinmax_'[]:=", max_size=15))
def test_any_text_is_a_number_or_an_input_error(text):
    with suppress(InputError):
        assert isinstance(value(text, x=0.5), float)
