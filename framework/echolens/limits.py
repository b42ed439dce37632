"""Sizes past which input is refused. Each is far above real use."""

FILE_BYTES = 2 * 1024**3
EXPERIMENT_BYTES = 1024**2
SAMPLES = 20_000_000
STATES = 1000
UNITS = 20_000
CANDIDATES = 2000  # terms, in all equations together
SWEEP_POINTS = 100_000
WORKERS = 256
YAML_DEPTH = 30
YAML_VALUES = 250_000  # after aliases are expanded
SWITCHES = 1000  # between two samples
EXPRESSION_DEPTH = 200
EXPRESSION_CHARACTERS = 20_000
SOLVE_BYTES = 16 * 1024**3
