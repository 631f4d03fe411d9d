"""Finding fio's JSON, which comes mixed with other text."""

import json
import re
from typing import Any

_NOISE = re.compile(r"fio: connected to NBD server|note: |Starting \d+")


def split_output(output: str) -> tuple[dict[str, Any] | None, list[str]]:
    """Returns the last JSON document, and the other lines."""
    decoder = json.JSONDecoder(strict=False)
    report, other, at = None, "", 0
    for opening in re.finditer(r"^\{", output, re.MULTILINE):
        if opening.start() >= at:
            try:
                report, end = decoder.raw_decode(output, opening.start())
            except (ValueError, RecursionError):
                continue
            other += output[at : opening.start()]
            at = end
    lines = (line.strip() for line in (other + output[at:]).splitlines())
    return report, [line for line in lines if line and not _NOISE.match(line)]


def was_signalled(messages: list[str]) -> bool:
    return any("terminating on signal" in line for line in messages)
