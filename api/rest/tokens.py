"""Who may call: tokens with names and roles, and one-use tickets for a browser's downloads."""

import hashlib
import os
import secrets
import time
from pathlib import Path
from typing import NamedTuple

from rig.errors import BadInput
from rig.text import open_text

SHORTEST_TOKEN = 16

_ROLES = "operator", "reader"
_VARIABLES = {"RIG_TOKEN": "operator", "RIG_READ_TOKEN": "reader"}
_TICKET_S, _MOST_TICKETS = 60, 1000


class Caller(NamedTuple):
    name: str
    may_operate: bool


class Tokens:
    """Holds tokens by their hashes, so that the time of a look-up reveals nothing about them."""

    def __init__(self, path: Path | None) -> None:
        self._callers: dict[bytes, Caller] = {}
        self._tickets: dict[bytes, tuple[Caller, float]] = {}
        for variable, role in _VARIABLES.items():
            if token := os.environ.get(variable):
                self._add(role, role, token, variable)
        if path:
            self._read(path)

    def __bool__(self) -> bool:
        return bool(self._callers)

    def caller(self, token: str) -> Caller | None:
        return self._callers.get(_digest(token))

    def new_ticket(self, name: str) -> str:
        ticket = secrets.token_urlsafe()
        self._tickets[_digest(ticket)] = Caller(name, False), time.monotonic() + _TICKET_S
        if len(self._tickets) > _MOST_TICKETS:
            del self._tickets[next(iter(self._tickets))]
        return ticket

    def redeem(self, ticket: str) -> Caller | None:
        caller, until_s = self._tickets.pop(_digest(ticket), (None, 0))
        return caller if time.monotonic() < until_s else None

    def _read(self, path: Path) -> None:
        with open_text(path, str(path)) as file:
            lines = [(number, line.split()) for number, line in enumerate(file, 1)]
        if path.stat().st_mode & 0o007:
            raise BadInput(f"Every user can open {path}. Run: chmod 600 {path}")
        entries = [(number, words) for number, words in lines if words and words[0][0] != "#"]
        for number, words in entries or [(1, [])]:
            if len(words) != 3 or words[0].lower() not in _ROLES:
                raise BadInput(
                    f"{path}, line {number}: write `operator NAME TOKEN` or `reader NAME TOKEN`."
                )
            self._add(words[0].lower(), words[1], words[2], f"{path}, line {number}")

    def _add(self, role: str, name: str, token: str, where: str) -> None:
        if len(token) < SHORTEST_TOKEN or not all("!" <= it <= "~" for it in token):
            raise BadInput(
                f"{where}: a token has {SHORTEST_TOKEN} or more plain characters. Make one with "
                "`openssl rand -hex 24`."
            )
        if self.caller(token):
            raise BadInput(f"{where}: that token is given twice. Give each caller its own.")
        self._callers[_digest(token)] = Caller(name, role == "operator")


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()
