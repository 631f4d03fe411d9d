"""Finding a sequence: a shipped suite by name, or a YAML file."""

from collections.abc import Mapping
from pathlib import Path

from rig.errors import BadInput
from rig.models.documents import nearest_hint, read_document
from rig.models.sequence import Sequence, build_sequence

SUITES = {path.stem: path for path in sorted(Path(__file__).with_name("suites").glob("*.yaml"))}


def load_suite(name: str, parameters: Mapping[str, object]) -> Sequence:
    if name not in SUITES:
        raise BadInput(f"There is no suite {name!r}. {nearest_hint(name, SUITES)}", "suite")
    return build_sequence(read_document(SUITES[name], f"suite {name}"), parameters)


def load_sequence(name_or_path: str, parameters: Mapping[str, object]) -> Sequence:
    """A suite's name wins over a file of the same name, which `./name` reaches."""
    path = Path(name_or_path)
    if name_or_path in SUITES:
        return load_suite(name_or_path, parameters)
    if not path.exists():
        raise BadInput(
            f"{name_or_path} does not exist. Give a YAML file's path, or a shipped suite: "
            f"{', '.join(SUITES)}."
        )
    sequence = build_sequence(read_document(path), parameters)
    named = "name" in sequence.model_fields_set
    return sequence if named else sequence.model_copy(update={"name": path.stem})
