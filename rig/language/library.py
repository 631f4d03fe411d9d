"""Finding a sequence: a shipped suite by name, a YAML file, or a fio job file."""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from rig.errors import BadInput
from rig.language.expansion import Simulates, build_sequence
from rig.language.fio_file import is_job_file, read_job_file
from rig.language.kinds import StepKinds
from rig.models.documents import Document, nearest_hint, read_document
from rig.models.requests import StoredReplay
from rig.models.sequence import Sequence
from rig.text import one_line


@dataclass(frozen=True)
class Library:
    names: Collection[str]
    read: Callable[[str], Document]
    kinds: StepKinds

    def suite(self, name: str, _: Document | None = None) -> Document:
        """Returns a shipped suite. It opens no path, so `name` may come from a REST caller."""
        if name not in self.names:
            hint = nearest_hint(name[:40], self.names)
            raise BadInput(f"There is no suite {name[:40]!r}. {hint}", "suite")
        return self.read(name)

    def build(
        self,
        document: Document,
        parameters: Mapping[str, object],
        simulates: Simulates | None = None,
    ) -> Sequence:
        """Builds a sequence. It opens no path, so `document` may come from a REST caller."""
        return build_sequence(document, parameters, self.kinds, self.suite, simulates)

    def load(
        self,
        name: str,
        parameters: Mapping[str, object],
        simulates: Simulates | None = None,
        own_paths: Collection[str] | None = (),
    ) -> Sequence:
        """Loads a suite or a file. If both have the name, the suite wins; `./name` is the file."""
        if name not in self.names and Path(name).is_file() and is_job_file(Path(name)):
            document, parameters = read_job_file(Path(name), parameters, own_paths), {}
        else:
            document = self._find(name, None)
        sequence = build_sequence(document, parameters, self.kinds, self._find, simulates)
        locate = functools.partial(_find_path, document=document)
        steps = [step.with_action(step.action.with_paths(locate)) for step in sequence.all_steps]
        named = {} if "name" in sequence.model_fields_set else {"name": file_label(Path(name).stem)}
        return sequence.with_steps(steps).model_copy(update=named)

    def _find(self, name: str, naming: Document | None) -> Document:
        if name in self.names:
            return self.read(name)
        if not (path := _find_path(name, naming)).exists():
            hint = nearest_hint(name, self.names, f"The suites are {', '.join(self.names)}.")
            raise BadInput(f"{name} does not exist, as a file or as a suite. {hint}")
        return read_document(path)


def with_stored_replays(sequence: Sequence, add: Callable[[Path, str], StoredReplay]) -> Sequence:
    """Uploads each replay's `file`, and returns the sequence with an `id` in its place."""
    store = functools.cache(lambda file: add(Path(file), file).id)
    steps = [step.with_action(step.action.with_uploads(store)) for step in sequence.all_steps]
    return sequence.with_steps(steps)


def file_label(file_name: str) -> str:
    return one_line(file_name, 150) or "unnamed"


def _find_path(name: str, document: Document | None) -> Path:
    """Returns the path beside the document if it exists, and else in the working folder."""
    path = Path(name).expanduser()
    beside = document.folder / path if document and document.folder else path
    return beside if beside.exists() else path
