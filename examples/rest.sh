#!/bin/sh
# Starts a run on `rig serve`, waits for it, and prints its checks as JUnit XML.
set -eu
api="${RIG_URL:-http://127.0.0.1:8250}/api/v1"

id=$(curl -fsS "$api/runs" -H 'Content-Type: application/json' -d '{
  "sequence": {"steps": [{
    "workload": {"pattern": "random", "read": "100%", "duration": "1s"},
    "matrix": {"block_size": ["4k", "16k"]},
    "limits": {"mean_power": {"max": "3W"}}
  }]}
}' | python3 -c 'import json, sys; print(json.load(sys.stdin)["id"])')

curl -fsSN "$api/runs/$id/events" >/dev/null  # it ends when the run does
curl -fsS "$api/runs/$id/junit"
