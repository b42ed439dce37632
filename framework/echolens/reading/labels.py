"""What a column's heading says: its name, its unit, and whether it is time."""

import re
import unicodedata
from itertools import pairwise

from echolens.notation.dates import SECONDS, TimeUnit

SPELLINGS: dict[TimeUnit, str] = {
    "nanosecond": "ns|nsecs?|nanos|nanose[ck]\\w*",
    "microsecond": "[uμ]s|[uμ]secs?|micros|mi[ck]rose[ck]\\w*",
    "millisecond": "ms|msecs?|millis|millise[ck]\\w*",
    "second": "s|se[ck]s?|seconde?s?|sekunden?|segundos?",
    "minute": "mins?|minute[sn]?",
    "hour": "h|hrs?|hours?|stunden|heures",
    "day": "d|days?|tage|jours",
    "week": "weeks?",
    "year": "yrs?|years?",
}
TIME_NAME = re.compile(
    r"t|tout|x axis|(.* )?(time|timestamp|datetime|date|datum|zeit|uhrzeit|temps|durée|tiempo|tempo|tijd)( .*)?"
)
UNIT = re.compile(
    r"[(\[].*[)\]]|[-%°1]|.*[/^²].*|°[cf]|[kmμun]?(v|a|m|g|n|w|pa|hz|l)|cm|deg\w*|rad|rpm|volts?|bar|db|k"
    r"|sequence|counts?|units?|a\.u\."
)
UNIT_AFTER_NAME = re.compile(r"([(\[/]| in ).*")


def folded(label: str) -> str:
    """`label` without the differences of case, outer spaces and Unicode form that a person would not see."""
    return unicodedata.normalize("NFKC", label).strip().casefold()


def words(label: str) -> list[str]:
    """`Time_chan 1` and `timeChan 1` are both `time`, `chan`, `1`."""
    return re.findall(r"[^\W_]+", folded(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", label)))


def without_unit(label: str) -> str:
    """`Zeit / s`, `Zeit (s)` and `Zeit [s]` are all `Zeit`."""
    return UNIT_AFTER_NAME.sub("", label).strip() or label


def names_time(label: str) -> bool:
    name = words(without_unit(label))
    if len(name) > 1 and time_unit(name[-1]):
        name.pop()
    return TIME_NAME.fullmatch(" ".join(name)) is not None


def time_unit(word: str) -> TimeUnit | None:
    """The unit that `word` spells, in brackets or not."""
    bare = folded(word).strip("()[]. ")
    return next((unit for unit, spelling in SPELLINGS.items() if re.fullmatch(spelling, bare)), None)


def seconds_in(unit: str) -> float | None:
    """The length of the unit of time that `unit` spells, as `ms` or `Time (h)` do, if it is one."""
    found = time_unit(unit) or time_unit_in(unit)
    return SECONDS[found] if found else None


def time_unit_in(heading: str) -> TimeUnit | None:
    """The unit in `Time (ms)`, `t_us` or `millis`. A bare `Day` or `Year` is a name, and counts as it is."""
    parts = words(heading)
    if ":" in heading.partition("(")[2]:  # a layout such as (h:mm:ss)
        return None
    if len(parts) == 1:
        unit = time_unit(parts[0])
        return unit if unit and SECONDS[unit] <= 1 else None
    bracketed = [word for inside in re.findall(r"[(\[](.*?)[)\]]", heading) for word in words(inside)]
    after_in = [word for before, word in pairwise(parts) if before == "in"]
    return next(filter(None, map(time_unit, [*bracketed, *after_in, *parts[-1:]])), None)


def is_unit(cell: str) -> bool:
    return bool(time_unit(cell) or UNIT.fullmatch(folded(cell)))
