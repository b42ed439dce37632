"""Labels that are true in a recording's own unit of time, which is None where nothing states it."""


def duration_unit(unit: str | None) -> str:
    return "s" if unit == "second" else f"{unit or 'time unit'}s"


def rate_unit(unit: str | None) -> str:
    return "/s" if unit == "second" else f"/{unit or 'time unit'}"


def frequency_unit(unit: str | None) -> str:
    return "Hz" if unit == "second" else f"cycles{rate_unit(unit)}"
