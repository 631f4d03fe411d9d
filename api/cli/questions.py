"""Asking at the terminal. Questions go to stderr, which leaves stdout to --json."""

import sys

from rig.errors import BadInput
from rig.text import printable


def print_stderr(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def ask(question: str, option: str) -> str:
    print(f"{question}: ", end="", file=sys.stderr, flush=True)
    if not (line := sys.stdin.readline()):
        print(file=sys.stderr)
        raise BadInput(f"That question got no answer. Answer it, or give {option}.")
    return line.strip()


def confirm(question: str, option: str) -> bool:
    return ask(f"{question} [y/N]", option).lower() in ("y", "yes")


def choose(question: str, choices: list[str], option: str) -> int:
    """Asks for one of `choices`, and returns its index."""
    print_stderr(question)
    for number, choice in enumerate(choices, 1):
        print_stderr(f"  {number}) {choice}")
    numbers = [str(number + 1) for number in range(len(choices))]
    while len(choices) > 1 and (answer := ask("Its number", option)) not in numbers:
        print_stderr(f"Type a number from 1 to {len(choices)}.")
    return int(answer) - 1 if len(choices) > 1 else 0
