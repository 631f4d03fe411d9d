"""Reading a bench file with the kinds of meter that are installed."""

from pathlib import Path

from rig.errors import BadInput
from rig.meters.kind import MeterKind
from rig.models.bench import BenchConfig
from rig.models.documents import Document, ModelT, names_a_file, read_document
from rig.models.meters import MeterConfig
from rig.plugins import Kinds


class MeterKinds(Kinds[type[MeterKind]]):
    def __init__(self) -> None:
        super().__init__("meters", type(MeterKind))

    def _check(self, kind: object) -> None:
        if not (isinstance(kind, type) and issubclass(kind, MeterKind)):
            raise TypeError("it is not a subclass of MeterKind")
        if not hasattr(kind, "url_form"):
            raise TypeError('it has no `url_form`, like "acme://HOST"')
        if missing := kind.__abstractmethods__:
            raise TypeError(f"it has no `{min(missing)}` method")

    def load_bench(self, path: Path) -> BenchConfig:
        """Reads a bench file. Paths in it are relative to the file's folder."""
        bench, folder = self.bench(read_document(path)), path.absolute().parent
        parts = {"meter": bench.meter, "simulator": bench.simulator, "host": bench.host}
        targets = {name: _with_paths_from(it, folder) for name, it in bench.targets.items()}
        anchored = {key: _with_paths_from(it, folder) for key, it in parts.items() if it}
        return bench.model_copy(update={**anchored, "targets": targets})

    def bench(self, document: Document) -> BenchConfig:
        bench = document.validate(BenchConfig)
        if bench.meter is None:
            return bench
        meter = self.meter(document)
        try:
            meter.check_rails(bench.rails)
            if bench.limits and not meter.can_cut_power:
                raise BadInput(
                    f"{meter.scheme} cannot cut the power, so `limits` cannot hold. Remove it."
                )
        except BadInput as error:
            raise document.error((), str(error)) from None
        return bench.model_copy(update={"meter": meter})

    def meter(self, document: Document) -> MeterKind:
        """Reads the document's `meter` alone."""
        written, at = document.content["meter"], ("meter",)
        config = document.validate(MeterConfig, written, at)
        if not (config.scheme in self.names and config.address and config.url.isprintable()):
            forms = ", ".join(kind.url_form for kind in self.working().values())
            raise document.error(
                (*at, "url"),
                f"{config.url[:80]!r} is not a meter URL. Write one of: {forms}. Another kind "
                "needs its plug-in installed.",
            )
        return document.validate(self[config.scheme], written, at)


def _with_paths_from(model: ModelT, folder: Path) -> ModelT:
    """Returns a copy whose paths, and any `profile` that names a file, start from `folder`."""
    paths: dict[str, object] = {}
    for key, value in model:
        if isinstance(value, Path):
            paths[key] = folder / value.expanduser()
        elif key == "profile" and isinstance(value, str) and names_a_file(value):
            paths[key] = str(folder / value)
    return model.model_copy(update=paths)
