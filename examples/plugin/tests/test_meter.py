"""The meter passes powerrig's conformance tests, on a folder that stands in for an INA3221."""

import pytest

from rig.kinds.conformance import MeterConformance


class TestHwmonMeter(MeterConformance):
    @pytest.fixture
    def bench_file(self, tmp_path):
        files = {"name": "ina3221", "in1_input": 12040, "curr1_input": 350}
        files |= {"in3_input": 3304, "curr3_input": 20}
        for name, content in files.items():
            (tmp_path / name).write_text(f"{content}\n")
        rails = {"12V": {"channel": 1}, "3V3": {"channel": 3}}
        return {"meter": {"url": f"hwmon://{tmp_path}"}, "rails": rails}

    @pytest.fixture
    def expected(self):
        means = {
            "12V voltage": 12.04,
            "12V current": 0.35,
            "3V3 voltage": 3.304,
            "3V3 current": 0.02,
        }
        return {name: pytest.approx(mean) for name, mean in means.items()}
