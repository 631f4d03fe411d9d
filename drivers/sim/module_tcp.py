"""A Quarch module's network port."""

import socket
import time

from drivers.sim.encoders import PacketEncoder, WordEncoder
from drivers.sim.loop import Connection, Loop, Parser
from drivers.sim.module import BAD_COMMAND, SimulatedModule
from drivers.sim.options import Options
from drivers.sim.sampler import Fault
from drivers.sim.small_buffer import SmallBufferConnection
from drivers.sim.stream import ModuleStream, framed

_DISCOVERY_PORT = 30_303


class ModulePort:
    def __init__(self, loop: Loop, options: Options, module: SimulatedModule) -> None:
        self._loop, self._options, self._module = loop, options, module
        self._fault = Fault(options)
        self._client: Connection | None = None
        self._stream: ModuleStream | None = None
        self._port = loop.listen_tcp(options.port, self._accept)
        self.url = f"quarch+tcp://127.0.0.1:{self._port}"
        if options.discoverable:
            loop.answer_udp(_DISCOVERY_PORT, self._announce)

    def tick(self, now_s: float) -> float:
        """Returns the earliest time whose power it still needs."""
        if self._stream and not self._stream.tick(now_s, self._fault):
            self._stream = None
        return self._stream.sampler.sampled_until_s if self._stream else now_s

    def _accept(self, client: socket.socket) -> None:
        # Decided a moment later, as the last client's goodbye may not have been read yet.
        self._loop.call_at(time.monotonic() + 0.005, lambda: self._admit(client))

    def _admit(self, client: socket.socket) -> None:
        if self._client and self._client.open:
            client.close()
        elif size_bytes := self._options.send_buffer_bytes:
            self._client = SmallBufferConnection(self._loop, client, self._serve, size_bytes)
        else:
            self._client = Connection(self._loop, client, self._serve)

    def _serve(self, connection: Connection) -> Parser:
        commands = {"record stream": self._start_stream, "record stop": self._stop_stream}
        while True:
            payload = yield int.from_bytes((yield 2), "little")
            stream = self._stream
            if payload == b"\xff\x01" and stream:
                stream.paused = False
            elif not payload.startswith(b"\xff"):
                if stream and self._options.data_in_pause:
                    stream.send_data()
                text, outside_pause = payload.decode("latin-1"), bool(stream and not stream.paused)
                if (reply := self._module.reply(text, commands, outside_pause)) is not None:
                    data = reply.encode() + b"\r\n>"
                    connection.send(framed(data, 2 if self._options.split_replies else len(data)))

    def _start_stream(self) -> str:
        module = self._module
        if self._stream or not module.mask:
            return BAD_COMMAND
        assert self._client
        encoder = (
            PacketEncoder(module.labels, module.mask, module.code, has_lines=module.is_pam)
            if module.family.has_packets
            else WordEncoder(module.is_xlc, module.mask, module.code)
        )
        self._stream = ModuleStream(self._client, module.new_sampler(), encoder, self._options)
        return "OK"

    def _stop_stream(self) -> str:
        if self._stream:
            self._stream.end(0)
        return "OK"

    def _announce(self, question: bytes) -> bytes | None:
        if not question.startswith(b"Discovery"):
            return None
        module = self._module
        texts = {0x80: module.family.firmware, 0x83: module.serial, 0x85: self._port}
        texts |= {0x86: module.enclosure, 0x89: module.name}
        # The MAC holds a line end, as a real one may.
        fields = [b"SIMULATOR", b"02-00-0D-0A-00-01", b"\x02\x02\0\r\n\0\1", b"\x05\x7f\0\0\1"]
        fields += [bytes([tag]) + str(text).encode() for tag, text in texts.items()]
        return b"".join(field + b"\r\n" for field in fields)
