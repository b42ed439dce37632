import pytest

from echolens.reading import DataOptions, read_recording


@pytest.fixture(scope="session")
def load(tmp_path_factory):
    """Save text or bytes as a file and read it with these options."""
    path = tmp_path_factory.mktemp("reading") / "run.csv"

    def save_and_read(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_recording(path, DataOptions.parse(options))

    return save_and_read
