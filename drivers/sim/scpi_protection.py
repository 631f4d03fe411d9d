"""The over-current settings of the simulated supplies. Each starts wide open."""

from collections.abc import Callable

_AT_FIRST = {
    "dp800": {"CURR:PROT": "3.3", "CURR:PROT:STAT": "OFF"},
    "n6705": {
        "CURR": "5",
        "CURR:PROT:STAT": "0",
        "CURR:PROT:DEL": "0",
        "CURR:PROT:DEL:STAR": "SCH",
    },
    "ngm": {"CURR": "6", "FUSE": "0", "FUSE:DEL": "0", "FUSE:DEL:INIT": "0.01"},
}


def protection_commands(
    meter: str, output: Callable[[str | None], str]
) -> dict[str, Callable[..., str | bytes | None]]:
    """`output` names the one that a command's channel list, or the lack of one, means."""
    if not (at_first := _AT_FIRST.get(meter)):
        return {}
    changed: dict[tuple[str, str], str] = {}

    def read(name: str, number: str | None) -> str:
        return changed.get((name, output(number)), at_first[name])

    def write(name: str, value: str, number: str | None) -> None:
        changed[name, output(number)] = "1" if (meter, value) == ("n6705", "ON") else value

    names = "|".join(at_first)
    return {rf"({names})\?(?: \(@(\d)\))?": read, rf"({names}) ([\w.]+)(?:,\(@(\d)\))?": write}
