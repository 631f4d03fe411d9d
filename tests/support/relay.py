"""A TCP relay on loopback that keeps what the server sent."""

import contextlib
import select
import socket
import threading


class Relay:
    def __init__(self, port, server_port):
        self._chunks = []
        self._server_port = server_port
        self._listener = socket.create_server(("127.0.0.1", port))
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def from_server(self):
        return b"".join(self._chunks)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                with client, socket.create_connection(("127.0.0.1", self._server_port)) as server:
                    self._pass_on(client, server)

    def _pass_on(self, client, server):
        other = {client: server, server: client}
        for end in other:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            while True:
                for end in select.select(list(other), [], [])[0]:
                    if not (data := end.recv(1 << 18)):
                        return
                    self._chunks += [data] * (end is server)
                    other[end].sendall(data)
