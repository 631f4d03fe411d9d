"""A one-thread event loop with microsecond timers, and buffered sockets on it."""

import heapq
import itertools
import select
import selectors
import socket
import time
from collections.abc import Callable, Generator

Parser = Generator[int | bytes, bytes, None]
"""Yields how many bytes it needs next, or what ends them. Returning closes the connection."""


class Loop:
    def __init__(self) -> None:
        self.selector = selectors.EpollSelector()
        self.running = True
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()

    def call_at(self, when_s: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (when_s, next(self._order), action))

    def listen(self, listener: socket.socket, on_client: Callable[[socket.socket], object]) -> None:
        def accept_all(_: int) -> None:
            """Accepts every waiting client. One per turn would stall 512 threads for seconds."""
            while True:
                try:
                    client = listener.accept()[0]
                except BlockingIOError:
                    return
                on_client(client)

        listener.listen(2048)
        listener.setblocking(False)
        self.selector.register(listener, selectors.EVENT_READ, accept_all)

    def listen_tcp(self, port: int, on_client: Callable[[socket.socket], object]) -> int:
        """Listens on loopback, and returns the port."""
        listener = socket.create_server(("127.0.0.1", port))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.listen(listener, on_client)
        return int(listener.getsockname()[1])

    def answer_udp(self, port: int, answer: Callable[[bytes], bytes | None]) -> None:
        """Answers datagrams, broadcasts included, on the loopback interface only."""
        server = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        server.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        server.bind(("", port))

        def on_ready(_: int) -> None:
            question, asker = server.recvfrom(4096)
            if reply := answer(question):
                server.sendto(reply, asker)

        self.selector.register(server, selectors.EVENT_READ, on_ready)

    def listen_unix(self, path: str, on_client: Callable[[socket.socket], object]) -> None:
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(path)
        self.listen(listener, on_client)

    def run(self) -> None:
        while self.running:
            wait_s = max(self._timers[0][0] - time.monotonic(), 0) if self._timers else None
            # epoll rounds a timeout up to a millisecond, longer than an I/O takes. select does not.
            if select.select([self.selector.fileno()], [], [], wait_s)[0]:
                for key, events in self.selector.select(0):
                    key.data(events)
            now_s = time.monotonic()
            while self._timers and self._timers[0][0] <= now_s:
                heapq.heappop(self._timers)[2]()


class Connection:
    def __init__(
        self, loop: Loop, client: socket.socket, serve: Callable[["Connection"], Parser]
    ) -> None:
        self.open = True
        self.acknowledges_at_once = client.family == socket.AF_INET
        self.unsent = bytearray()
        self._selector = loop.selector
        self._socket = client
        self._received = bytearray()
        client.setblocking(False)
        self._selector.register(client, selectors.EVENT_READ, self._on_ready)
        self._parser = serve(self)
        self._needed = next(self._parser)

    def send(self, data: bytes) -> None:
        if self.open:
            self.unsent += data
            self._flush()

    def close(self) -> None:
        if self.open:
            self.open = False
            self._selector.unregister(self._socket)
            self._socket.close()

    def _flush(self) -> None:
        try:
            del self.unsent[: self._socket.send(self.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.close()
            return
        events = selectors.EVENT_READ | (selectors.EVENT_WRITE if self.unsent else 0)
        if self._selector.get_key(self._socket).events != events:
            self._selector.modify(self._socket, events, self._on_ready)

    def _message_size(self) -> int | None:
        if isinstance(self._needed, bytes):
            return self._received.find(self._needed) + 1 or None
        return self._needed if len(self._received) >= self._needed else None

    def _on_ready(self, events: int) -> None:
        if self.open and events & selectors.EVENT_WRITE:
            self._flush()
        if not (self.open and events & selectors.EVENT_READ):
            return
        try:
            data = self._socket.recv(1 << 16)
            if not data:
                raise ConnectionResetError
            if self.acknowledges_at_once:  # or a client without NODELAY waits 40 ms
                self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            self._received += data
            while self.open and (size := self._message_size()) is not None:
                message = bytes(self._received[:size])
                del self._received[:size]
                self._needed = self._parser.send(message)
        except BlockingIOError:
            pass
        except (OSError, StopIteration):
            self.close()
