"""Which character separates the cells of a text, and cutting its lines there."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence

from echolens.notation.cells import DATE, is_value, is_words
from echolens.reading.rows import COMMENT, Row, typical_of

SEPARATORS = ("\t", ";", ",", "|", " ")  # in order of trust; a space stands for any run of blanks
LINE_INSPECTED = 1000  # characters
DECIMAL_COMMA_COLUMN = re.compile(r"\s*-?\d+(,\d+)?\s*")
TORN = re.compile(r"\D*\d[^\t;,| ]*[\t;,| ]\D*\d")  # two numbers in one cell: the cut was wrong
BLANK_SEPARATED = re.compile(rf'"([^"]*)"|((?:{DATE}) +\d+:\S+(?: [AP]M)?|\S+(?: +(?:[(\[].{{0,40}}?[)\]]|/ \S+))?)')


def find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most cells of typical lines into numbers and dates."""
    typical = typical_of(
        [line[:LINE_INSPECTED] for line in lines if re.search(r"\d", line) and not COMMENT.match(line)]
    )
    if _one_column_with_commas(lines, typical):
        return ";"

    def share_of_values(separator: str) -> float:
        rows = [row for row in split(typical, separator) if len(row) > 1]
        cells = [cell for row in rows for cell in row]
        values = sum(map(is_value, cells))
        torn = sum(is_words(cell) and bool(TORN.match(cell.strip())) for cell in cells)
        return len(rows) * values / (values + 2 * torn) if values else 0

    return max(SEPARATORS, key=share_of_values)


def _one_column_with_commas(lines: Sequence[str], typical: Sequence[str]) -> bool:
    """Whether lines like `2,28` are one number each, rather than two whole ones."""
    above = [line for line in lines[: len(lines) // 2 + 1] if is_words(line)]
    if not all(map(DECIMAL_COMMA_COLUMN.fullmatch, typical)) or any("," in line for line in above[-1:]):
        return False
    wholes = [float(line.partition(",")[0]) for line in typical]
    one_name = bool(above) and wholes != sorted(set(wholes))  # or else a title, and then times
    return one_name or any(re.search(r",0\d", line) for line in typical)


def split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The cells of each line. A stray quote spoils its own line and no other."""
    for line in lines:
        if not line.strip(" \0\x1a"):  # loggers leave zeros at a file's end, and DOS its own mark
            yield []
        elif separator == " ":
            plain = '"' not in line and ":" not in line
            yield line.split() if plain else between_blanks(line)
        elif '"' in line and len(line) < csv.field_size_limit():
            yield next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        else:
            yield line.split(separator)


def between_blanks(line: str) -> Row:
    """Quoted text, a date with its time and a name with its unit each stay one cell."""
    return [quoted or bare for quoted, bare in BLANK_SEPARATED.findall(line)]
