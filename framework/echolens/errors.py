"""Bad input, and the wording that its messages share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

MOST_NAMES_LISTED = 20


class InputError(ValueError):
    """Something the user can mend. The message gives the cause and the fix.

    `key` is the path of the option at fault, where there is one, so that a file's reader can add its line.
    """

    def __init__(self, message: str, key: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.key = key

    @property
    def reason(self) -> str:
        """The message without the key at its start."""
        return str(self).removeprefix(f"{_dotted(self.key)}: ")


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is no `what`, with the nearest valid name and the choices."""
    names = list(valid)
    if not names:
        return f"Unknown {what} {name!r}. There is none to choose from, so remove it."
    folded = {choice.casefold(): choice for choice in names}
    nearest = get_close_matches(str(name).casefold(), folded, n=1)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    more = ", …" if len(names) > MOST_NAMES_LISTED else ""
    return f"Unknown {what} {name!r}.{hint} Choose from: {', '.join(names[:MOST_NAMES_LISTED])}{more}."


def cause(error: BaseException) -> str:
    """What went wrong, for a message that carries on after it."""
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def check_keys(settings: Iterable[str], valid: Iterable[str], *others: str) -> None:
    """Refuse a key that is neither `valid` nor among the `others` that share its section."""
    names = [*others, *valid]
    for key in settings:
        if key not in names:
            raise InputError(unknown("key", key, names), (key,))


@contextmanager
def under(*section: str | int) -> Iterator[None]:
    """Make the key of bad input, and the start of its message, relative to what holds `section`."""
    try:
        yield
    except InputError as error:
        key = (*section, *error.key)
        raise InputError(f"{_dotted(key)}: {error.reason}", key) from error.__cause__


def _dotted(key: tuple[str | int, ...]) -> str:
    """As `--set` spells it."""
    return ".".join(map(str, key)).removeprefix("steps.")


def listed(names: Iterable[str]) -> str:
    """The first of `names`, and how many more there are."""
    every = list(names)
    more = len(every) - MOST_NAMES_LISTED
    return ", ".join(every[:MOST_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
