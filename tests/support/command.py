"""The real `rig` command, in processes of its own."""

import json
import subprocess
import sys
import time
from pathlib import Path

import httpx

RIG = str(Path(sys.executable).with_name("rig"))


def wait_for(condition, deadline_s=40):
    end_s = time.monotonic() + deadline_s
    while not (result := condition()):
        assert time.monotonic() < end_s, "waited too long"
        time.sleep(0.05)
    return result


def descendants(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in lists for child in file.read_text().split()]
    return children + [grandchild for child in children for grandchild in descendants(child)]


def command_line(pid):
    """Empty once the process has ended."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
    except OSError:
        return ""


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.prefix = []  # such as what makes it another user's
        self._processes = []

    def start(self, *arguments):
        process = subprocess.Popen(
            [*self.prefix, RIG, *map(str, arguments)],
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._processes.append(process)
        return process

    def __call__(self, *arguments, status=0, answers=""):
        process = self.start(*arguments)
        stdout, stderr = process.communicate(answers, timeout=120)
        assert process.returncode == status, stdout + stderr
        assert "Traceback" not in stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def json(self, *arguments, status=0):
        return json.loads(self(*arguments, "--json", status=status).stdout)

    def refusal(self, *arguments):
        """The one line that bad input gets."""
        result = self(*arguments, status=2)
        assert result.stdout == ""
        (line,) = result.stderr.splitlines()
        return line

    def write(self, name, content):
        """JSON is YAML too."""
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def serve(self, *arguments):
        process = self.start("serve", "--port", 0, *arguments)
        said = ""
        while not (line := process.stderr.readline()).startswith("Serving"):
            assert line, f"the service did not start: {said}"
            said += line
        url = line.split()[-1]
        http = httpx.Client(base_url=f"{url}/api/v1", timeout=60, trust_env=False)
        http.process, http.url, http.said = process, url, said
        return http

    def close(self):
        for process in self._processes:
            process.terminate()
            process.stdin = None  # it may be closed already
            try:
                process.communicate(timeout=30)
            except subprocess.TimeoutExpired:
                process.kill()
