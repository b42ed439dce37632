"""YAML as people mean it: `1e-6` and `8/3` are numbers, `010` is ten, `no` is a word, no key repeats.

Values are built from the parser's events, so the limits hold before memory is taken and no tag runs code.
"""

import re
from collections.abc import Iterator
from typing import Any, NoReturn, TypeAlias

import yaml

from echolens import limits
from echolens.errors import InputError

Key: TypeAlias = tuple[str | int, ...]

_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"[-+−]?(\d+(_\d+)*(\.\d*)?|\.\d+)([eE][-+−]?\d+)?", re.ASCII)
_FRACTION = re.compile(f"(?P<above>{_NUMBER.pattern}) */ *(?P<below>{_NUMBER.pattern})", re.ASCII)
_INFINITY = re.compile(r"[-+]?\.inf", re.IGNORECASE)
_LARGEST_EXACT_INTEGER = 2**53
# No-break spaces, as copied from a web page, where YAML needs plain ones.
_HARD_SPACES = re.compile(r"(?:^|(?<=[:,-]))[ \xa0]+", re.MULTILINE)
_SYNTAX_FIXES = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"^\s*```": "Remove the ``` lines around the text.",
    r": +- ": "Remove the space after the minus sign, or quote the formula.",
    r'"[^"]*\\': "Write a path with / or in 'single quotes'.",
}
_USUAL_FIX = "Check the indentation and brackets there, and quote text that holds : # { or [."


def parse(text: str, origin: str) -> tuple[Any, dict[Key, int]]:
    """The value that `text` holds, and the line of each key in it. `origin` names it in messages."""
    text = _HARD_SPACES.sub(lambda spaces: " " * len(spaces[0]), text)
    builder = _Builder(text, origin)
    try:
        return builder.document(), builder.lines
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        source = "".join(text.splitlines()[line : line + 1])
        fix = next((fix for sign, fix in _SYNTAX_FIXES.items() if re.search(sign, source)), _USUAL_FIX)
        start = error.context_mark
        context = f" ({error.context} from line {start.line + 1})" if start and start.line != line else ""
        raise InputError(f"{origin}, line {line + 1}: Not YAML: {error.problem}{context}. {fix}") from None
    except (yaml.YAMLError, UnicodeError):
        raise InputError(f"{origin} is not text. Give an experiment file, written in YAML.") from None


def dump(settings: Any) -> str:
    """YAML that `parse` reads back as `settings`."""
    text = yaml.dump(settings, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
    return text.replace("\xa0", r"\_")  # always between double quotes, where this escape keeps it


def _scalar(text: str) -> Any:
    """What an unquoted word means."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _INFINITY.fullmatch(text):
        return float(text.replace(".", ""))
    if (fraction := _FRACTION.fullmatch(text)) and _scalar(fraction["below"]):
        return _scalar(fraction["above"]) / _scalar(fraction["below"])
    if not _NUMBER.fullmatch(text):
        return text
    number = float(text.replace("−", "-"))
    whole = "." not in text and number.is_integer() and abs(number) < _LARGEST_EXACT_INTEGER
    return int(number) if whole else number


class _Builder:
    def __init__(self, text: str, origin: str) -> None:
        self.origin = origin
        self.lines: dict[Key, int] = {}
        self.events = self._with_aliases_replayed(text)

    def document(self) -> Any:
        first = next(self.events, None)
        value = self._value(first, ()) if first else None
        for event in self.events:
            if not _is_blank(event):
                self._refuse(event, "A second document starts here. Keep one experiment to a file.")
        return value

    def _with_aliases_replayed(self, text: str) -> Iterator[Any]:
        seen: list[Any] = []
        opened: list[int] = []
        anchors: dict[str | None, slice] = {}
        # libyaml refuses the escapes that stand for the bytes of a file name that is not UTF-8.
        loader = yaml.SafeLoader if r"\uDC" in text else getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        for event in yaml.parse(text, loader):
            start = len(seen)
            if isinstance(event, yaml.AliasEvent):
                if event.anchor not in anchors:
                    self._refuse(event, f"*{event.anchor} has no &{event.anchor} above it. Quote it if text.")
                seen += seen[anchors[event.anchor]]
            elif isinstance(event, yaml.ScalarEvent):
                seen.append(event)
                anchors[event.anchor] = slice(start, len(seen))
            elif isinstance(event, yaml.CollectionStartEvent):
                seen.append(event)
                opened.append(start)
            elif isinstance(event, yaml.CollectionEndEvent):
                seen.append(event)
                first = opened.pop()
                anchors[seen[first].anchor] = slice(first, len(seen))
            if len(seen) > limits.YAML_VALUES:
                self._refuse(event, f"There are over {limits.YAML_VALUES} values, aliases included. Use fewer.")
            yield from seen[start:]

    def _value(self, event: Any, key: Key) -> Any:
        if len(key) > limits.YAML_DEPTH:
            self._refuse(event, f"This is nested over {limits.YAML_DEPTH} deep. Flatten it.")
        if event.tag:
            self._refuse(event, f"The tag {event.tag} has no meaning here. Remove it, or quote the text.")
        if isinstance(event, yaml.ScalarEvent):
            return event.value if event.style else _scalar(event.value)
        self.lines.setdefault(key, _line(event))
        if isinstance(event, yaml.SequenceStartEvent):
            return [self._value(item, (*key, index)) for index, item in enumerate(self._members())]
        return self._mapping(key, in_braces=event.flow_style)

    def _mapping(self, key: Key, in_braces: bool) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for name in self._members():
            if not isinstance(name, yaml.ScalarEvent):
                self._refuse(name, "A key must be a plain name. Remove the brackets around it.")
            member, value = (*key, name.value), next(self.events)
            if name.value in mapping:
                self._refuse(name, f"The key {name.value!r} is on line {self.lines[member]} too. Keep one.")
            if in_braces and _is_blank(value):
                fix = "Write `key: value` with a space, decimals with a point, and quote text with a comma."
                self._refuse(name, f"{name.value!r} has no value. {fix}")
            self.lines[member] = _line(name)
            mapping[name.value] = self._value(value, member)
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                self._refuse(name, "<< merges mappings only. Give it the *alias of one.")
            mapping = defaults | mapping
        return mapping

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def _refuse(self, event: Any, reason: str) -> NoReturn:
        raise InputError(f"{self.origin}, line {_line(event)}: {reason}")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _is_blank(event: Any) -> bool:
    return isinstance(event, yaml.ScalarEvent) and not event.value and not event.style


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None if _scalar(text) is text and "\xa0" not in text else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
