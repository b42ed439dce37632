"""Labels that are true in a recording's own unit of time. Where that is not known, it is taken for the second."""


def duration_unit(unit: str | None) -> str:
    return "s" if unit in (None, "second") else f"{unit}s"


def rate_unit(unit: str | None) -> str:
    return "/s" if unit in (None, "second") else f"/{unit}"


def frequency_unit(unit: str | None) -> str:
    return "Hz" if unit in (None, "second") else f"cycles/{unit}"
