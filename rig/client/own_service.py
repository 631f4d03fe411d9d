"""A service for one script alone, in a process that ends when the script does."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from rig.errors import RigError
from rig.storage import audit

PathLike = str | os.PathLike[str]

_CLOSING_S = 600  # a teardown may be under way


@contextlib.contextmanager
def own_service(
    bench: PathLike | None, data: PathLike | None, simulator: str | None
) -> Iterator[tuple[str, str]]:
    """Yields its URL and its only token."""
    command = [sys.executable, "-P", "-m", "api.cli.main", "serve", "--port=0", "--with-stdin"]
    command.append("--log-level=warning")
    with tempfile.TemporaryDirectory(prefix="powerrig-bench-") as folder:
        if simulator:
            bench = Path(folder, "simulated.yaml")
            bench.write_text(json.dumps({"simulator": {"profile": simulator}}))
        token, tokens = secrets.token_urlsafe(), Path(folder, "tokens")
        tokens.touch(0o600)
        tokens.write_text(f"operator {audit.who().replace(' ', '-')} {token}", encoding="utf-8")
        options = {"bench": bench, "data": data, "tokens": tokens}
        command += [f"--{key}={it}" for key, it in options.items() if it]
        process = subprocess.Popen(
            command,
            env=os.environ | {"RIG_TOKEN": "", "RIG_READ_TOKEN": ""},  # those are another service's
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        assert process.stdin and process.stderr
        try:
            said = []
            while (line := process.stderr.readline()) and not line.startswith("Serving"):
                said.append(line)
            if not line:
                process.stderr.close()
                raise RigError(
                    (said or ["The service did not start."])[-1].removeprefix("rig: ").strip()
                )
            sys.stderr.writelines(said)
            threading.Thread(target=_drain, args=[process.stderr], daemon=True).start()
            yield line.split()[-1], token
        finally:
            process.stdin.close()
            process.wait(_CLOSING_S)


def _drain(pipe: IO[str]) -> None:
    with pipe:
        for line in pipe:
            sys.stderr.write(line)
