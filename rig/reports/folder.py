"""Moving a finished report into its user's folder, or through a zip."""

import base64
import re
import shutil
import zipfile
from pathlib import Path

from rig.errors import BadInput, Refused
from rig.models.reports import ReportIndex

INDEX_FILE, SAVED_FILE, CLAIMS_FILE = "report.json", "report.yaml", "claims.html"

_OURS = re.compile(r"report\.[a-z]+|claims\.html|charts/[a-z0-9-]+\.(png|svg|csv)")


def pack(folder: Path, path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as packed:
        for name in _index(folder).files:
            packed.write(folder / name, name)


def embed_pictures(folder: Path) -> None:
    """Makes report.md whole by itself. The pictures come last, so that its text can be edited."""
    text, pictures = (folder / "report.md").read_text("utf-8"), []
    for chart in _index(folder).charts:
        text = text.replace(f"](charts/{chart.id}.png)", f"][{chart.id}]")
        png = base64.b64encode((folder / f"charts/{chart.id}.png").read_bytes()).decode()
        pictures.append(f"[{chart.id}]: data:image/png;base64,{png}\n")
    (folder / "report.md").write_text(f"{text}\n{''.join(pictures)}", "utf-8")


def unpack(path: Path, folder: Path) -> ReportIndex:
    with zipfile.ZipFile(path) as packed:
        packed.extractall(folder, [name for name in packed.namelist() if _OURS.fullmatch(name)])
    return _index(folder)


def check_destination(folder: Path) -> list[str]:
    """Returns the files of the report that is there. Others' files are never replaced."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is not a folder. Name a folder with -o.")
    try:
        earlier = _index(folder).files
    except (OSError, ValueError):
        earlier = []
    for name in ("report.html", "report.md", "report.xlsx", INDEX_FILE):
        _refuse_to_replace(folder, name, earlier)
    return earlier


def deliver(staged: Path, folder: Path, source: Path | None = None) -> None:
    """Replaces an earlier report. A saved file may have been edited, so it is kept."""
    earlier, files = check_destination(folder), _index(staged).files
    for name in set(files) - {SAVED_FILE}:
        _refuse_to_replace(folder, name, earlier)
    (folder / "charts").mkdir(parents=True, exist_ok=True)
    saved = folder / SAVED_FILE
    if saved.exists() and source and saved.samefile(source):
        files.remove(SAVED_FILE)
    elif saved.exists() and saved.read_bytes() != (staged / SAVED_FILE).read_bytes():
        names = (folder / f"report.{number}.yaml" for number in range(1, 10**6))
        saved.rename(next(path for path in names if not path.exists()))
    for name in set(earlier) - {*files, SAVED_FILE}:
        (folder / name).unlink(missing_ok=True)
    for name in reversed(files):  # the index goes first, so a crash leaves no file unlisted
        shutil.move(staged / name, folder / name)


def _refuse_to_replace(folder: Path, name: str, earlier: list[str]) -> None:
    if name not in earlier and (folder / name).exists():
        raise Refused(
            f"{folder / name} is not from a report of ours. Move it, or choose another folder."
        )


def _index(folder: Path) -> ReportIndex:
    index = ReportIndex.model_validate_json((folder / INDEX_FILE).read_bytes())
    index.files = list(filter(_OURS.fullmatch, index.files))
    return index
