import errno
import subprocess
import sys

import pytest

from drivers.processes import close_worker
from drivers.rpc import Channel, Proxy
from rig.errors import Unsupported

SERVER = """
import os, time
from drivers import rpc
from rig.errors import Unsupported

class Lacking(Unsupported): pass

class Target:
    def echo(self, text, times=1): return text * times
    def chatter(self):
        print('{"value": "from Python"}', flush=True)
        os.system("echo from a child")
        return "the answer"
    def open(self, path): open(path)
    def refuse(self): raise Lacking("It has no such state.")
    def stall(self):
        os.write(replies, b'{"value": ')
        time.sleep(60)

replies = rpc.take_stdout()
rpc.serve(lambda call: call.on(Target()), replies)
"""


class Remote(Proxy):
    def __init__(self, process):
        self.channel, self.timeout_s = Channel.to(process), 30

    def _ask(self, call):
        return self.channel.ask(call, self.timeout_s)


@pytest.fixture
def remote():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = subprocess.Popen([sys.executable, "-c", SERVER], **pipes)
    yield Remote(process)
    close_worker(process, deadline_s=0)


def test_values_larger_than_a_pipe_go_both_ways(remote):
    assert remote.echo("µ\n" * 100_000, times=2) == "µ\n" * 200_000


def test_what_the_other_process_prints_is_no_answer(remote):
    assert remote.chatter() == "the answer"
    assert remote.echo("next") == "next"


def test_errors_keep_their_kind_and_errno(remote, tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        remote.open(str(tmp_path / "absent"))
    assert (raised.value.errno, raised.value.filename) == (errno.ENOENT, str(tmp_path / "absent"))
    with pytest.raises(Unsupported, match="no such state"):
        remote.refuse()


def test_half_an_answer_does_not_outlast_the_deadline(remote):
    remote.echo("started")
    remote.timeout_s = 0.1
    with pytest.raises(ConnectionError):
        remote.stall()
