"""Schemathesis against our own OpenAPI document, on a simulated bench: no request gives a 500."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.past_runs import ramp

EXAMPLES = int(os.environ.get("RIG_FUZZ_ROUNDS", "20")) // 10
# These take as long as they are told to, or never end.
SLOW = "^(watch_run|change_power|check_bench|start_recording|start_zero|start_run|delete_run)$"


@pytest.mark.faults
@pytest.mark.timeout(150 + 20 * EXAMPLES)
def test_no_request_is_an_internal_error(rig):
    http = rig.serve("--log-level", "error")
    run_id = http.post("/imports", content=ramp(1), params={"window": "a=0:0.5"}).json()["id"]
    rig.write("schemathesis.toml", f'[parameters]\nrun_id = "{run_id}"\ndrive = "{run_id}"\n')
    options = f"--checks not_a_server_error --phases examples,fuzzing -n {EXAMPLES} --seed 1"
    done = subprocess.run(
        [Path(sys.executable).with_name("st"), "run", f"{http.url}/openapi.json", *options.split(),
         "--exclude-operation-id-regex", SLOW, "--suppress-health-check", "all"],
        cwd=rig.folder, capture_output=True, text=True, env=os.environ | {"NO_PROXY": "*"},
    )  # fmt: skip
    http.process.terminate()
    assert done.returncode == 0, done.stdout[-6000:] + http.process.stderr.read()[-6000:]
