"""The options that hold a run against a baseline, and write JUnit XML."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from api.cli.comparing import run_or_file
from api.cli.context import Backend, key_values
from api.cli.measure import report
from rig.errors import BadInput

if TYPE_CHECKING:
    from rig.models.run import Run

Baseline = Annotated[
    str | None,
    typer.Option(metavar="RUN|FILE", help="Fail on a regression against this run, or its JSON."),
]
Tolerances = Annotated[
    list[str] | None,
    typer.Option(metavar="[FIGURE=]N%", help="How much worse it may be. Default: mean_power=5%."),
]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the checks as JUnit XML.")]


@dataclass(frozen=True)
class Judging:
    baseline: Run | None
    percents: dict[str, float]
    junit: Path | None

    @classmethod
    def of(
        cls, backend: Backend, name: str | None, tolerances: list[str] | None, junit: Path | None
    ) -> Judging:
        """Checks the options now, so that a mistake does not show only after a long run."""
        from rig.client.baselines import percents
        from rig.figures.limits import against_baseline

        if junit and (junit.is_dir() or not junit.parent.is_dir()):
            raise BadInput(f"--junit {junit} is not a file in a folder that exists. Change it.")
        if name is None:
            if tolerances:
                raise BadInput("--tolerance is against a baseline. Name one with --baseline.")
            return cls(None, {}, junit)
        pairs = [it if "=" in it else f"mean_power={it}" for it in tolerances or []]
        allowed = percents({"mean_power": "5%"} | key_values("--tolerance", "iops=10%", pairs))
        baseline = run_or_file(backend, name)
        against_baseline(baseline, baseline, allowed)
        return cls(baseline, allowed, junit)

    def report(self, run: Run, as_json: bool) -> None:
        from rig.figures.limits import against_baseline
        from rig.junit import junit_xml

        if self.baseline:
            run = against_baseline(run, self.baseline, self.percents)
        if self.junit:
            self.junit.write_text(junit_xml(run), encoding="utf-8")
        report(run, as_json)
