"""Replaying what `rig doctor --transcript` saved, through today's driver."""

import contextlib
import json
import os
import re
import socket
import threading
import tty
from collections import defaultdict, deque

import numpy as np

from tests.support.meters import open_meter

_FILLER = b"\2\0\xff\xff"


class Recording:
    """Each request gets the replies that it got then, in turn. So timing need not repeat."""

    def __init__(self, path):
        header, *events, footer = map(json.loads, path.read_text().splitlines())
        self.bench, self.reading = header["bench"], footer["reading"]
        self.greeting = b""
        self._replies = defaultdict(deque)
        open_replies = {}
        for event in events:
            data = bytes.fromhex(event["hex"]) if "hex" in event else event["text"].encode()
            if event["way"] == "received" and data.startswith(b"$t "):
                self.greeting = data
            elif event["way"] == "received":
                open_replies[event["link"]] += data
            elif data != _FILLER:
                open_replies[event["link"]] = reply = bytearray()
                self._replies[event["link"] == "rows", data].append(reply)

    def reply(self, request, is_rows=False):
        queue = self._replies.get((is_rows, request))
        if not queue:
            return b""
        if len(queue) == 1 and request == b"\2\0\xff\1":  # stream data must not come twice
            return queue.popleft()
        return queue.popleft() if len(queue) > 1 else queue[0]


def _serve_socket(recording, listener, is_framed):
    def serve(client, is_rows):
        with client, client.makefile("rb") as received, contextlib.suppress(OSError):
            client.sendall(recording.greeting)
            while request := received.read(2) if is_framed else received.readline():
                if is_framed:
                    request += received.read(int.from_bytes(request, "little"))
                client.sendall(recording.reply(request, is_rows))

    with contextlib.suppress(OSError):
        for number in range(100):
            client, _ = listener.accept()
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            is_rows = bool(recording.greeting and number)
            threading.Thread(target=serve, args=(client, is_rows), daemon=True).start()


def _serve_terminal(recording, ours):
    with contextlib.suppress(OSError), os.fdopen(ours, "r+b", buffering=0) as port:
        while request := port.readline():
            port.write(recording.reply(request))


@contextlib.contextmanager
def _replaying(recording):
    """Yields a URL like the recorded one, but on loopback or a pseudo-terminal."""
    url = recording.bench["meter"]["url"]
    if url.startswith("quarch+serial"):
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        threading.Thread(target=_serve_terminal, args=(recording, ours), daemon=True).start()
        yield f"quarch+serial://{os.ttyname(theirs)}"
        os.close(theirs)
        return
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = recording, listener, url.startswith("quarch+tcp")
        threading.Thread(target=_serve_socket, args=arguments, daemon=True).start()
        port = listener.getsockname()[1]
        if url.startswith("visa"):
            yield f"visa://TCPIP::127.0.0.1::{port}::SOCKET"
        else:
            yield re.sub("://[^/]*", f"://127.0.0.1:{port}", url)
        listener.shutdown(socket.SHUT_RDWR)


def assert_replays(path):
    recording = Recording(path)
    expected = recording.reading
    assert expected, "the check that made this transcript captured nothing"
    with _replaying(recording) as url:
        file = recording.bench | {"meter": recording.bench["meter"] | {"url": url}}
        with open_meter(file) as meter:
            assert meter.identity().model_dump() == expected["meter"] | {"url": url}
            info, parts = meter.start(), []
            for block in meter.blocks():
                parts.append(block.samples)
                if sum(map(len, parts)) >= expected["samples"]:
                    break
    samples = np.concatenate(parts)[: expected["samples"]]
    assert info.polled or info.period_s == expected["period_s"]
    sums = {c.column: float(samples[c.column].sum(dtype="f8")) for c in info.channels}
    assert sums == expected["raw_sums"], f"{sums} are not the recorded sums"
