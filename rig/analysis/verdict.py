"""Whether a sleep state was reached. Only power and pins count: a setting proves nothing."""

from dataclasses import dataclass, field

import numpy as np

from rig.models.drive import CONDITION_TITLES, IdleCondition
from rig.models.finding import Finding
from rig.models.idle import Verdict
from rig.models.run import LineFigures
from rig.protocols import Floats

LOWER = 0.9
"""A state draws under this share of the next lighter one's power."""

_CAUSES: dict[IdleCondition, str] = {
    "partial": "the port is external or hot-pluggable, or the firmware has link power saving off",
    "slumber": "a desktop chipset, which takes HIPM and DIPM and never slumbers; a hot-pluggable "
    "port; or a drive that saves nothing more in slumber",
    "devsleep": "the port or the fixture does not carry DEVSLP, or the firmware has it off",
    "apst": "the drive's firmware ignores APST, or saves nothing with the link awake",
    "apst-l1": "the slot or a switch above it keeps the link awake, or the firmware has ASPM off",
    "apst-l1.2": "CLKREQ# is not wired through the slot or the fixture, as in most desktops, or "
    "the firmware has L1 substates off",
}


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    label: str
    evidence: list[str] = field(default_factory=list)
    finding: Finding | None = None


def judge(
    condition: IdleCondition | None,
    allows_devsleep: bool,
    watts: Floats,
    references_w: dict[IdleCondition, float],
    lines: dict[str, LineFigures],
    was_polled: bool = False,
) -> Judgement:
    shares = {name.upper().rstrip("#"): line.high_share for name, line in lines.items()}
    pin = "CLKREQ" if (condition or "").startswith("apst") else "DEVSLP"
    if condition is None:
        return Judgement("as is", "idle")
    title = CONDITION_TITLES[condition]
    if condition == "active":
        high = [name for name in ("DEVSLP", "CLKREQ") if shares.get(name, 0) > 0.5]
        if not high:
            return Judgement("as set", title)
        finding = Finding(
            "slept", f"{high[0]} was high, so the drive slept with power saving set to off."
        )
        return Judgement("as set", title, finding=finding)
    rival, rival_w = min(reversed(references_w.items()), key=lambda reference: reference[1])
    rival_text = f"{CONDITION_TITLES[rival]} ({rival_w * 1e3:.4g} mW)"
    asleep = float(np.mean(watts < LOWER * rival_w))
    evidence = [f"Time spent over 10% below {rival_text}: {asleep:.1%}."]
    if pin in shares:
        pin_title = "CLKREQ#" if pin == "CLKREQ" else pin
        evidence.append(f"{pin_title} was high for {shares[pin]:.1%} of it.")
    pin_high = shares[pin] > asleep / 2 if pin in shares else None

    def missed(why: str) -> Judgement:
        text = f"Not reached: {why}. Its {watts.mean() * 1e3:.4g} mW is no {title} figure."
        finding = Finding("not_reached", text)
        return Judgement("not reached", f"{title} not reached", evidence, finding)

    if was_polled and asleep <= 0.5:
        return missed("other programs kept sending the drive commands")
    if 0.02 < asleep <= 0.5:
        return missed(f"it slept for only {asleep:.0%} of the time, so something keeps waking it")
    if asleep <= 0.5:
        return missed(
            f"the power is no lower than in {rival_text}. Likely causes: {_CAUSES[condition]}; or "
            "work left over from writes"
        )
    if pin_high is False and condition in ("devsleep", "apst-l1.2"):
        return missed(f"{pin} stayed low. Likely cause: {_CAUSES[condition]}")
    if pin_high and condition == "slumber":
        return missed("DEVSLP was high, so the drive went on to DevSleep")
    if allows_devsleep and pin_high is None:
        # Slumber already has a level of its own below partial's, so a lower one is DevSleep.
        if references_w.get("slumber", np.inf) < LOWER * references_w.get("partial", -np.inf):
            evidence.append("Slumber has a higher level of its own.")
            return Judgement("reached", title, evidence)
        finding = Finding(
            "ambiguous_sleep",
            "`min_power` allows both slumber and DevSleep, and nothing here parts them. "
            "Record the DEVSLP line, and see that hdparm is installed.",
        )
        return Judgement("ambiguous", "slumber or DevSleep", evidence, finding)
    return Judgement("reached", title, evidence)
