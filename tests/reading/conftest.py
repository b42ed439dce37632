import pytest

from echolens.reading import DataOptions, read_table, select_runs


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """Save text or bytes as a file and read it with these options."""
    path = tmp_path_factory.mktemp("reading") / "run.csv"

    def save_and_read(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        parsed = DataOptions.parse(options)
        [run] = select_runs([(read_table(path, parsed), parsed)])
        return run

    return save_and_read
