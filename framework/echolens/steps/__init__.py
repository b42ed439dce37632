"""The shipped steps: a package each, with its options, function, result, tables, charts and scores."""


def usual(has_system: bool) -> str:
    """The step of an experiment that lists none."""
    return "reconstruct" if has_system else "identify"
