"""A service for one script alone, in a process that ends when the script does."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rig.errors import RigError
from rig.storage import audit

PathLike = str | os.PathLike[str]

_CLOSING_S = 600  # a teardown may be under way


@contextlib.contextmanager
def own_service(
    bench: PathLike | None, data: PathLike | None, simulator: str | None
) -> Iterator[tuple[str, str]]:
    """Starts a private service, and yields its URL and its only token."""
    command = [sys.executable, "-P", "-m", "api.cli.main", "serve", "--port=0", "--with-stdin"]
    with tempfile.TemporaryDirectory(prefix="powerrig-bench-") as folder:
        if simulator:
            bench = Path(folder, "simulated.yaml")
            bench.write_text(json.dumps({"simulator": {"profile": simulator}}))
        token, tokens = secrets.token_urlsafe(), Path(folder, "tokens")
        tokens.touch(0o600)
        tokens.write_text(f"operator {audit.who().replace(' ', '-')} {token}", encoding="utf-8")
        reading, writing = os.pipe()
        options = {"bench": bench, "data": data, "tokens": tokens, "log-level": "warning"}
        command += [f"--{key}={it}" for key, it in options.items() if it]
        with os.fdopen(reading) as ready:
            with os.fdopen(writing, "w"):  # once ours is closed, the pipe ends if the service does
                process = subprocess.Popen(
                    [*command, f"--ready-fd={writing}"],
                    env=os.environ | {"RIG_TOKEN": "", "RIG_READ_TOKEN": ""},  # another service's
                    stdin=subprocess.PIPE,
                    pass_fds=[writing],
                    start_new_session=True,
                )
            try:
                outcome = json.loads(ready.readline() or "{}")
                if "url" not in outcome:
                    raise RigError(outcome.get("error", "The service did not start. See stderr."))
                yield outcome["url"], token
            finally:
                process.communicate(timeout=_CLOSING_S)  # closes its stdin, which ends it
