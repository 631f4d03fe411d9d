"""Runs a command in a new network namespace that has nothing but loopback, if one can be made."""

import contextlib
import json
import os
import shutil
import subprocess
import sys

_UNSHARE = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"])]
_SET_UP = "ip link set lo up multicast on && ip route add default dev lo src 127.0.0.1"
_PATH = f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"


def is_isolated():
    """True only in a namespace that `main` made, so that a broadcast can go nowhere."""
    ip = shutil.which("ip", path=_PATH)
    if not (ip and os.environ.get("RIG_TEST_ISOLATED")):
        return False
    links = json.loads(subprocess.check_output([ip, "-json", "link", "show", "up"]))
    return [link["ifname"] for link in links if link] == ["lo"]


@contextlib.contextmanager
def extra_addresses(*networks):
    """Like 192.0.2.1/24. They stand for network cards, but are on the namespace's loopback."""
    assert is_isolated()
    for network in networks:
        subprocess.run(["ip", "address", "add", network, "dev", "lo"], check=True)
    try:
        yield
    finally:
        for network in networks:
            subprocess.run(["ip", "address", "delete", network, "dev", "lo"], check=True)


def main():
    command, environment = sys.argv[1:], os.environ | {"PATH": _PATH}
    possible = shutil.which("unshare") and not subprocess.call(
        [*_UNSHARE, "sh", "-c", _SET_UP], env=environment, stderr=subprocess.DEVNULL
    )
    if possible:
        command = [*_UNSHARE, "sh", "-c", f'{_SET_UP} && exec "$@"', "sh", *command]
        environment["RIG_TEST_ISOLATED"] = "1"
    os.execvpe(command[0], command, environment)


if __name__ == "__main__":
    main()
