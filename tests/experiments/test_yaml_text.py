import pytest
from hypothesis import given
from hypothesis import strategies as st

from echolens import InputError, limits
from echolens.experiments.yaml_text import dump, parse


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("1e-6", 0.000001),
        ("2e4", 20000),
        ("010", 10),
        ("20_000", 20000),
        ("−3.5", -3.5),
        ("8/3", 8 / 3),
        ("1/0", "1/0"),
        ("no", "no"),
        ("on", "on"),
        ("12:30", "12:30"),
        ("2024-01-02", "2024-01-02"),
        ("'1e-6'", "1e-6"),
        ("True", True),
        ("null", None),
    ],
)
def test_a_value_is_what_its_writer_meant(text, meant):
    value = parse(f"key: {text}", "a.yaml")[0]["key"]
    assert value == meant
    assert type(value) is type(meant)


def test_keys_are_always_names():
    assert list(parse("{y: 1, null: 2, true: 3, 010: 4}", "a.yaml")[0]) == ["y", "null", "true", "010"]


def test_anchors_and_merges():
    text = "a: &base {x: 1, y: 2}\nb: {<<: *base, y: 3}\nc: *base"
    assert parse(text, "a.yaml")[0] == {"a": {"x": 1, "y": 2}, "b": {"x": 1, "y": 3}, "c": {"x": 1, "y": 2}}


def test_spaces_copied_from_a_web_page():
    assert parse("a:\n\xa0\xa0b:\xa01", "a.yaml")[0] == {"a": {"b": 1}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: 2\na: 3", "line 3: The key 'a' is on line 1 too"),
        ("a:\n\tb: 1", "line 2.*Indent with spaces"),
        ("```yaml\na: 1\n```", "line 1.*Remove the ```"),
        ('a: "C:\\Users\\me"', "line 1.*single quotes"),
        ("a: {guess:1}", "with a space"),
        ("a: {dt: 0,01}", "decimals with a point"),
        ("a: !!python/object/apply:os.getcwd []", "line 1: The tag"),
        ("a: 1\n---\nb: 2", "line 3: A second document"),
        ("a: &a [*a]", "has no &a above it"),
        ("a: \0", "is not text"),
        ("[" * 50 + "]" * 50, f"nested over {limits.YAML_DEPTH}"),
        ("[" * 100_000, "nest"),
    ],
    ids=range(12),
)
def test_a_fault_is_given_with_its_line_and_fix(text, message):
    with pytest.raises(InputError, match=f"a.yaml.*{message}"):
        parse(text, "a.yaml")


def test_aliases_cannot_multiply_past_the_limit():
    lines = ["a0: &a0 [1]", *(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12))]
    with pytest.raises(InputError, match=f"over {limits.YAML_VALUES} values"):
        parse("\n".join(lines), "a.yaml")


words = st.text() | st.sampled_from(["1e3", "8/3", "null", "TRUE", "010", "", ".inf", "a:\xa0b"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**52), 2**52) | st.floats(allow_nan=False) | words,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(words, inner, max_size=4),
    max_leaves=12,
)


@given(values)
def test_what_is_written_is_read_back(value):
    assert parse(dump({"key": value}), "a.yaml")[0] == {"key": value}


@given(st.text("ab1 :-,[]{}&*!|>?<#'\"\n\t", max_size=30))
def test_any_text_gives_a_value_or_a_message(text):
    try:
        parse(text, "a.yaml")
    except InputError as error:
        assert str(error).startswith("a.yaml")
