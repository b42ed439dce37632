"""The columns of a data file as the states and inputs of equations, where no experiment names them."""

from dataclasses import replace

from echolens.errors import under
from echolens.experiments.data import Data
from echolens.experiments.document import Document
from echolens.reading import read_table
from echolens.reading.choice import choose, signal_columns
from echolens.reading.clocks import is_time
from echolens.scaffolding.experiment import identifier


def named_for_equations(document: Document) -> Document:
    """With a name that formulas accept for each listed column. Unless some are `measured`, all signals are."""
    given = document.settings["data"]
    with document.locating(), under("data"):
        data = Data.parse(given)
        if data.long or len(data.files) != 1:
            return document
        headings = {"measured": data.measured or _signals(document, data), "inputs": data.inputs}
    taken, named = ["t", "pi"], {}
    for role, columns in headings.items():
        if columns and isinstance(columns, list):
            for heading in columns:
                taken.append(identifier(str(heading), taken))
            named[role] = dict(zip(taken[-len(columns) :], columns, strict=True))
    return replace(document, settings=document.settings | {"data": given | named})


def _signals(document: Document, data: Data) -> list[str | int]:
    table = read_table(document.locate(data.files[0]), data)
    choice = choose(table, data)
    [last] = (source.column for source in choice.named("measured").values())
    others = signal_columns(table, choice.used, len(last.cells))
    others = [each for each in others if each.kind == "numbers" and (each.name == "T" or not is_time(table, each))]
    return [table.reference(column) for column in table.columns if column is last or column in others]
