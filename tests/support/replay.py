"""A module that knows a few commands and replays fixed stream frames. It shares no product code."""

import contextlib
import socket
import threading


def framed(payload):
    return len(payload).to_bytes(2, "little") + payload


class ReplayModule:
    def __init__(self, frames, mode="5V"):
        self._frames, self._mode = frames, mode
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"quarch+tcp://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                with client, client.makefile("rb") as received, contextlib.suppress(OSError):
                    while size := received.read(2):
                        self._answer(client, received.read(int.from_bytes(size, "little")))

    def _answer(self, client, payload):
        if payload.startswith(b"\xff"):
            return
        replies = {"hello?": "HD Programmable Power Module", "conf out mode?": self._mode}
        command = payload.decode().strip()
        reply = replies.get(command, "OK" if command.startswith("rec st") else "FAIL")
        client.sendall(framed(reply.encode() + b"\r\n>"))
        if command == "rec stream":
            client.sendall(b"".join(map(framed, self._frames)))
