"""A module that knows a few commands and replays fixed stream frames. It shares no product code."""

import contextlib
import socket
import threading

_FOR_QIS = {
    "*serial?": "1944-01-020",
    "*idn?": "Name: HD\r\nPart#: QTL1944-01\r\nProcessor: QTL1950,5.016\r\nBootloader: QTL1,1.0\r\n"
    "FPGA 1: QTL2,1.0\r\nSerial#: 1944-01-020\r\nEnclosure#: QTL1999-02-020",
    "config:supports?": '<?xml version="1.0"?>\r\n<XmlResponse><Identity><Description>HD'
    "</Description><Class>Power:PPM</Class><Part>QTL1944-01</Part><FwVersion>5.016</FwVersion>"
    "</Identity></XmlResponse>",
    "conf stream enable on": "OK",
}


def framed(payload):
    return len(payload).to_bytes(2, "little") + payload


class ReplayModule:
    def __init__(self, frames, mode="5V", port=0):
        self._frames, self._mode = frames, mode
        self._listener = socket.create_server(("127.0.0.1", port))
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
        replies = _FOR_QIS | {
            "hello?": "HD Programmable Power Module",
            "conf out mode?": self._mode,
        }
        command = payload.decode().strip().lower()
        reply = replies.get(command, "OK" if command.startswith("rec st") else "FAIL")
        client.sendall(framed(reply.encode() + b"\r\n>"))
        if command == "rec stream":
            client.sendall(b"".join(map(framed, self._frames)))
