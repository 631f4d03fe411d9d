"""Comparing runs, and failing a build on a broken limit or on a regression."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from pydantic import ValidationError

from rig.analysis.diff import diff_runs
from rig.analysis.older_runs import add_error_sources
from rig.client.own_service import PathLike
from rig.errors import BadInput
from rig.gate.baselines import baseline_for
from rig.gate.judge import gated
from rig.gate.tolerances import Written, as_texts
from rig.models.baseline import Baseline, BaselineRequest, GateRequest
from rig.models.diff import Diff
from rig.models.documents import Document
from rig.models.run import Run
from rig.text import open_text

Runs = Run | PathLike | Iterable[Run | PathLike]


def load_run(path: PathLike) -> Run:
    """Reads a run from a file that holds the output of `rig show RUN --json`."""
    if isinstance(saved := _load(Path(path)), Baseline):
        raise BadInput(f"{path} is a baseline. Save a run with `rig show RUN --json`.")
    return saved


def _load(path: Path) -> Run | Baseline:
    if not path.exists():
        raise BadInput(f"{path} does not exist. Give a saved run's path, or `bench.get(id)`.")
    with open_text(path, str(path)) as file:
        try:
            content = json.load(file)
            if isinstance(content, dict) and "runs" in content:
                if isinstance(version := content.get("format_version"), int) and version > 1:
                    raise BadInput(f"{path} was written by a newer powerrig. Upgrade to read it.")
                return Baseline.model_validate(content)
            run = Run.model_validate(content)
        except json.JSONDecodeError as error:
            raise _unreadable(path, f"line {error.lineno}: {error.msg}") from None
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"])) or "its content"
            raise _unreadable(path, f"{key}: {first['msg']}") from None
        except RecursionError:
            raise _unreadable(path, "it is nested too deeply") from None
    add_error_sources(run)
    return run


def _unreadable(path: Path, cause: str) -> BadInput:
    return BadInput(
        f"{path} is not a run or a baseline ({cause}). Save one with `rig show RUN --json` or "
        "`rig baseline NAME -o FILE`."
    )


def diff(first: Runs, second: Runs) -> Diff:
    """Says whether the second really differs from the first. A list of runs counts as repeats."""
    sides = (_listed(side) for side in (first, second))
    return diff_runs(*([run for it in side for run in saved_runs(it)] for side in sides))


def saved_runs(source: Run | PathLike) -> list[Run]:
    """A baseline's file stands for its runs."""
    saved = source if isinstance(source, Run) else _load(Path(source))
    return saved.runs if isinstance(saved, Baseline) else [saved]


def is_file(name: PathLike) -> bool:
    return not isinstance(name, str) or Path(name).is_file() or name.lower().endswith(".json")


def baseline_request(runs: Runs, **fields: object) -> BaselineRequest:
    """Reads the files among `runs`, and leaves ids for a service. A lone file's criteria stay."""
    sources = [
        _load(Path(it)) if not isinstance(it, Run) and is_file(it) else it for it in _listed(runs)
    ]
    given = {key: value for key, value in fields.items() if value}
    if len(sources) == 1 and isinstance(sources[0], Baseline):
        return Document("", dict(sources[0]) | given).validate(BaselineRequest)
    each = [run for it in sources for run in (it.runs if isinstance(it, Baseline) else [it])]
    return Document("", {"runs": each} | given).validate(BaselineRequest)


def gate_request(baseline: Runs, tolerance: Written, accept: Iterable[str]) -> GateRequest:
    is_name = isinstance(baseline, str) and not is_file(baseline)
    criteria = {"tolerances": as_texts(tolerance), "accept": _listed(accept)}
    source = baseline if is_name else baseline_request(baseline)
    return Document("", {"baseline": source, **criteria}).validate(GateRequest)


def compare(run: Run, baseline: Runs, tolerance: Written = None, accept: Iterable[str] = ()) -> Run:
    """Returns a copy of the run, judged against the baseline. `bench.gate` also stores that."""
    files = [it if isinstance(it, Run) else Path(it) for it in _listed(baseline)]
    return gated(run, baseline_for(gate_request(files, tolerance, accept), None))


def _listed(side: Runs) -> list[Run | PathLike]:
    return [side] if isinstance(side, Run | str | os.PathLike) else list(side)
