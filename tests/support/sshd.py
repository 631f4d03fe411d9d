"""A real sshd on loopback, whose clock is shifted. It has its own users, keys and /run."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from tests.conftest import missing
from tests.support.command import wait_for

SHIFT_S = 86_400


def _accepts(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def sshd(folder):
    """Yields a bench file's `host`."""
    unpacked = Path(os.environ.get("RIG_TEST_UNPACKED", "/"))
    if os.geteuid() or not ((unpacked / "usr/sbin/sshd").exists() and shutil.which("ssh")):
        missing("needs root, ssh, and sshd: installed, or in RIG_TEST_UNPACKED")
    folder.mkdir()
    for key in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    files = {
        "passwd": f"root:x:0:0::{folder}:/bin/sh\nsshd:*:100:65534::/run/sshd:/bin/false\n",
        "shadow": "root:no-password:19000::::::\n",
        "known_hosts": f"[127.0.0.1]:{port} {(folder / 'host_key.pub').read_text()}",
        "ssh_config": f"IdentityFile {folder}/user_key\nIdentitiesOnly yes\nIdentityAgent none\n"
        f"UserKnownHostsFile {folder}/known_hosts\n",
        "sshd_config": f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\nPidFile none\n"
        f"AuthorizedKeysFile {folder}/user_key.pub\nStrictModes no\nPasswordAuthentication no\n"
        f"SetEnv RIG_TEST_SSHD={folder}\n"
        # Login scripts talk.
        'ForceCommand printf "Welcome"; eval "exec $SSH_ORIGINAL_COMMAND"\n',
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    script = (
        "mount -t tmpfs run /run && mkdir /run/sshd && mount --bind passwd /etc/passwd && "
        'mount --bind shadow /etc/shadow && exec "$0" -D -E "$PWD/log" -f "$PWD/sshd_config"'
    )
    command = ["unshare", "--mount", "--time", f"--monotonic={SHIFT_S}", "--fork", "--kill-child"]
    libraries = {"LD_LIBRARY_PATH": str(unpacked / "usr/lib/x86_64-linux-gnu")}
    server = subprocess.Popen(
        [*command, "sh", "-c", script, unpacked / "usr/sbin/sshd"],
        cwd=folder,
        env=os.environ | libraries,
    )
    try:
        wait_for(lambda: server.poll() is not None or _accepts(port))
        if server.poll() is not None:
            missing("needs time and mount namespaces for its sshd")
        yield {
            "url": f"ssh://root@127.0.0.1:{port}",
            "ssh_config": str(folder / "ssh_config"),
            # Outside our environment, so it has none of our packages.
            "python": os.environ.get("RIG_TEST_OLD_PYTHON", sys._base_executable),
        }
    finally:
        server.kill()
        server.wait()


def processes_of(host):
    """The command line of each process that a login to it started."""
    mark = f"RIG_TEST_SSHD={Path(host['ssh_config']).parent}\0".encode()
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark in (process / "environ").read_bytes():
                found.append((process / "cmdline").read_text().replace("\0", " "))
    return found
