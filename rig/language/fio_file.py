"""A fio job file as a sequence: one step for each group of jobs that run together."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from rig.errors import BadInput
from rig.language.allowance import Allowance
from rig.language.parameters import filled_text, names_in
from rig.models.documents import Document, Location
from rig.models.fio_group import checked_option
from rig.text import open_text

_MAX_CHARACTERS = 1_000_000
_PATHS = "filename", "directory", "filename_format"
_WAITS = "stonewall", "wait_for_previous"
_OURS = """description group_reporting new_group thread per_job_logs log_avg_msec percentile_list
    clat_percentiles lat_percentiles slat_percentiles disable_lat disable_clat disable_slat
    disable_bw disable_bw_measurement gtod_reduce unified_rw_reporting disk_util clocksource
    fallocate allow_file_create create_on_open create_serialize exitall_on_error stats"""
"""These say how fio reports or lays out files, which powerrig settles."""


def is_job_file(path: Path) -> bool:
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        return False
    _, first = next(_lines(path), (0, ""))
    if re.fullmatch(r"fio version \d iolog", first):
        raise BadInput(f"{path} is an iolog. Give it to a step, like `replay: {{file: {path}}}`.")
    return path.suffix.lower() == ".fio" or bool(re.fullmatch(r"\[.+\]", first))


def read_job_file(
    path: Path, variables: Mapping[str, object], own_paths: Collection[str] | None
) -> Document:
    """Reads a job file, whose `filename` must be in `own_paths`. With None, any is allowed."""
    shared: dict[str, str] = {}
    jobs: list[tuple[int, dict[str, str]]] = []
    section, unused, allowance = None, set(variables), Allowance()
    for number, written in _lines(path):
        names = names_in(written)
        try:
            if unset := sorted(names - variables.keys()):
                raise BadInput(
                    f"${{{unset[0]}}} has no value. Give one with --set {unset[0]}=VALUE."
                )
            unused -= names
            line = filled_text(written, variables, allowance)
            if heading := re.fullmatch(r"\[\s*(\S.*?)\s*\]", line):
                section = shared if heading[1] == "global" else shared | {"name": heading[1]}
                if section is not shared:
                    jobs.append((number, section))
            elif section is None:
                raise BadInput("an option comes before any [section]. Put it under [global].")
            else:
                section.update(_option(line, own_paths))
        except BadInput as error:
            raise BadInput(f"{path}, line {number}: {error}") from None
    if not jobs:
        raise BadInput(f"{path} has no job. Add a section such as [read].")
    if unused:
        raise BadInput(f"{path} has no ${{{min(unused)}}} to set. Leave that out.")
    return _document(path, jobs)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    with open_text(path, str(path)) as file:
        text = file.read(_MAX_CHARACTERS + 1)
    if len(text) > _MAX_CHARACTERS:
        raise BadInput(f"{path} is over 1 MB, too large for a sequence or a job. Check the path.")
    for number, line in enumerate(text.split("\n"), 1):
        if line := re.split("[;#]", line)[0].strip():
            yield number, line


def _option(line: str, own_paths: Collection[str] | None) -> dict[str, str]:
    key, equals, value = (part.strip() for part in line.partition("="))
    key, value = key if equals else key.split()[0], value if equals else "1"
    if key in _PATHS and own_paths is not None and not (key == "filename" and value in own_paths):
        raise BadInput(
            f"the option `{key}` reaches another path, so it is refused. Remove it, or add "
            "--redirect to run the job on the bench's target instead."
        )
    if key in _PATHS or key in _OURS.split() or (key, value) == ("kb_base", "1024"):
        return {}
    if key == "name" or key in _WAITS:
        return {"name" if key == "name" else "stonewall": value}
    if key == "filesize":
        return {key: checked_option("size", value)[1]}
    return dict([checked_option(key, value)])


def _document(path: Path, jobs: list[tuple[int, dict[str, str]]]) -> Document:
    steps: list[dict[str, Any]] = []
    lines: dict[Location, int] = {}
    for number, options in jobs:
        if options.pop("stonewall", "0") != "0" or not steps:
            lines["steps", len(steps)] = number
            steps.append({"fio": {"jobs": []}})
        if file_size := options.pop("filesize", None):
            options.setdefault("size", file_size)
        steps[-1]["fio"]["jobs"].append({"name": options.pop("name"), "options": options})
    return Document(str(path), {"steps": steps}, lines)
