"""Finding the line of a slip in YAML, which the parser often notices only further down."""

import contextlib
from collections.abc import Iterator

from ruamel.yaml import YAML, tokens
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scanner import ScannerError

_OPENING = tokens.FlowMappingStartToken, tokens.FlowSequenceStartToken
_CLOSING = tokens.FlowMappingEndToken, tokens.FlowSequenceEndToken


def slip_line(text: str, error: YAMLError) -> int | None:
    """Counts from 1. What was opened and ran on is the slip, or else the error's place."""
    if (noticed := getattr(error, "problem_mark", None)) is None:
        return None
    is_unfinished = isinstance(error, ScannerError) and error.context_mark is not None
    begun = getattr(error, "context_mark", noticed) if is_unfinished else noticed
    # A word without its colon runs on as text into the next line, up to the colon there.
    lines = [begun.line] + [
        it.start_mark.line
        for it in _tokens(text[: begun.index])
        if isinstance(it, tokens.ScalarToken) and it.style not in ("|", ">")
        if it.start_mark.line < it.end_mark.line == begun.line
    ]
    unclosed = []
    for token in [] if is_unfinished else _tokens(text):
        if isinstance(token, _OPENING):
            unclosed.append(token.start_mark.line)
        elif isinstance(token, _CLOSING) and unclosed:
            unclosed.pop()
    return int(min(lines + unclosed[-1:])) + 1


def _tokens(text: str) -> Iterator[tokens.Token]:
    with contextlib.suppress(YAMLError):
        yield from YAML().scan(text)
