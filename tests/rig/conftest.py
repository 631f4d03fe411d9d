import pytest

from rig.importers.fio_result import read_fio_result
from rig.importers.options import ImportOptions
from rig.importers.run import import_files
from rig.kinds.importer import Importer
from rig.plugins import Kinds
from rig.storage.store import Store
from rig.text import Upload


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "data")


@pytest.fixture
def saved(tmp_path):
    """Text, bytes or a path, as a user's file."""

    def saved(content, name="trace.csv"):
        path = content if hasattr(content, "name") else tmp_path / name
        if path is not content:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Upload(path, path.name)

    return saved


@pytest.fixture
def load(store, saved):
    """A dictionary is the parts of one capture, by their names."""

    def load(content, *windows, fio=None, into=store, **options):
        parts = content if isinstance(content, dict) else {"trace.csv": content}
        files = [saved(part, name) for name, part in parts.items()]
        result = fio and read_fio_result(saved(fio, "fio.json"))
        kinds = Kinds("importers", Importer)
        return import_files(into, kinds, files, ImportOptions.parse(windows, **options), result)

    return load
