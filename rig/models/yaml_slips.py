"""Finding the line of a slip in YAML, which the parser often notices only further down."""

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
    lines, unclosed = [begun.line], []
    try:
        for token in YAML().scan(text):
            start, end = token.start_mark.line, token.end_mark.line
            if isinstance(token, _OPENING):
                unclosed.append(start)
            elif isinstance(token, _CLOSING) and unclosed:
                unclosed.pop()
            elif isinstance(token, tokens.ScalarToken) and token.style not in ("|", ">"):
                lines += [start] if start < end == begun.line else []
    except YAMLError:
        unclosed = [] if is_unfinished else unclosed
    return int(min(lines + unclosed[-1:])) + 1
