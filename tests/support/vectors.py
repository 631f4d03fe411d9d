"""Stream bytes, and what the vendor's server made of them."""

import json
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "vectors"
VECTORS = {
    path.stem: json.loads(path.read_text())
    for path in sorted(FOLDER.glob("*.json"))
    if not path.stem.startswith("qis-transcript")
}


def frames_of(vector):
    return list(map(bytes.fromhex, vector["frames"]))


def assert_as_the_vendor_decodes(vector, period_s, channels, samples):
    qis = vector["qis"]
    vendor = dict(zip(qis["columns"], zip(*qis["rows"], strict=True), strict=True))
    ours = {f"{c.name} {c.column[-2:]}": tuple(samples[c.column].tolist()) for c in channels}
    assert ours == {name: rows for name, rows in vendor.items() if name[-2:] in ("mV", "uA")}
    assert period_s == qis["period_us"] / 1e6
    assert {c.scale for c in channels} <= {1e-3, 1e-6}
