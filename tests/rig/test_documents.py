"""Units, sequence files and bench files."""

from pathlib import Path

import pytest

from rig import units
from rig.errors import BadInput
from rig.models.documents import read_document
from rig.units import format_quantity
from tests.support.language import KINDS, LIBRARY
from tests.support.meters import load_bench

SEQUENCE = """\
parameters: {time: 2s}
steps:
  - idle: {duration: 500 ms}
  - workload:
      pattern: random
      block_size: 4k
      read: 70%
      duration: ${time}
"""


def load(tmp_path, text, encoding="utf-8", **overrides):
    path = tmp_path / "file.yaml"
    path.write_bytes(text.encode(encoding))
    return LIBRARY.build(read_document(path, "file.yaml"), overrides)


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (units.parse_seconds, "1.5 min", 90),
        (units.parse_seconds, "100µs", 0.0001),
        (units.parse_seconds, 3, 3),
        (units.parse_seconds, "1h30m", 5400),
        (units.parse_seconds, "1e3s", 1000),
        (units.parse_bytes, "8GB", 8_000_000_000),
        (units.parse_bytes, "8 GiB", 8_589_934_592),
        (units.parse_block_bytes, "128K", 131_072),
        (units.parse_volts, "4750 mV", 4.75),
        (lambda text: units.parse_iops(text, 4096), "4.096 MB/s", 1000),
    ],
)
def test_values_read_as_people_type_them(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_sequence_is_stored_in_a_form_that_reads_back(tmp_path, encoding):
    sequence = load(tmp_path, SEQUENCE.replace("\n", "\r\n"), encoding, time="1min")
    workload = sequence.steps[1].action
    assert (workload.duration_s, workload.block_bytes, workload.read_percent) == (60, 4096, 70)
    assert sequence.steps[1].title == "4k random 70/30 mix QD1"
    assert KINDS.stored(sequence.model_dump(mode="json")) == sequence


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("block_size", "blocksize", "line 6: steps[1].workload.blocksize: unknown key. Did you mean 'block_size'?"),
        ("500 ms", "5 V", "line 3: steps[0].idle.duration: '5 V' is not a time"),
        ("4k", "128kB", "line 6: steps[1].workload.block_size: '128kB' is not a block size"),
        ("4k", "1000", "not a multiple of 512"),
        ("70%", "0.7", "not a percentage"),
        ("70%", "170%", "less than or equal to 100"),
        ("random", "rand", "'random' or 'sequential'"),
        ("${time}", "${tiem}", "line 8: steps[1].workload.duration: no parameter 'tiem'. Did you mean 'time'?"),
        ("500 ms", "${time}", 'put a parameter in quotes: "${name}"'),
        ("      read: 70%\n", "", "steps[1].workload.read: this key is required"),
        ("read: 70%", "read: 70%\n      read: 0%", "line 8: not valid YAML"),
        ("pattern: random", "pattern random", "line 5: not valid YAML"),
        ("block_size: 4k", "block_size 4k", "line 6: not valid YAML"),
        ("parameters:", 'name: "open\nparameters:', "line 1: not valid YAML"),
        ("parameters:", 'name: "open\ntags: ["a"]\nparameters:', "line 1: not valid YAML"),
        ("500 ms}", "500 ms", "line 3: not valid YAML"),
        ("read: 70%", "read: 70%\n      threads: true", "not a number"),
        ("read: 70%", "read: 70%\n      rate: 500", "not a rate"),
        ("read: 70%", "read: 70%\n      queue_depth: 4\n      io_engine: psync", "cannot queue"),
        ("idle: {duration: 500 ms}", "name: nothing", "exactly one of act, command, copy"),
        ("steps:", "version: 2\nsteps:", "version"),
        (SEQUENCE, "", "holds no `key: value` pairs"),
    ],
)  # fmt: skip
def test_a_mistake_gets_one_line_that_places_it(tmp_path, old, new, expected):
    with pytest.raises(BadInput) as raised:
        load(tmp_path, SEQUENCE.replace(old, new))
    assert str(raised.value).startswith("file.yaml")
    assert expected in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_parameter_that_would_do_nothing_cannot_be_set(tmp_path):
    with pytest.raises(BadInput, match="Did you mean 'time'"):
        load(tmp_path, SEQUENCE, tim="1s")
    with pytest.raises(BadInput, match="nothing uses it"):
        load(tmp_path, SEQUENCE.replace("${time}", "1s"), time="2s")


def test_aliases_cannot_blow_a_file_up(tmp_path):
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(BadInput, match="nests too deeply"):
        load(tmp_path, "\n".join(["l0: &l0 [1]", *levels]))


def test_bench_ranges_default_to_a_tenth_and_paths_follow_the_file(tmp_path):
    path = tmp_path / "bench.yaml"
    path.write_text(
        "meter: {url: 'quarch+tcp://127.0.0.1', averaging: 1k}\n"
        "rails:\n  3.3V:\n  12V: {max: 12.6V}\ntargets: {t: {file: t.bin, size: 1GiB}}\n"
    )
    bench = load_bench(path)
    assert (bench.range_v("3V3"), bench.range_v("12V")) == ((2.97, 3.63), (10.8, 12.6))
    assert bench.meter.averaging == 1024
    assert bench.targets["t"].file == tmp_path / "t.bin"


TCP, VISA, SIGROK = (
    f"meter: {{url: '{url}'}}\n"
    for url in ("quarch+tcp://a", "visa://ASRL1::INSTR", "sigrok://demo")
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("meter: {url: 'http://a'}", "Write one of: quarch+qis://"),
        ("meter: {url: 'quarch+tcp://a', rate: 1kHz}", "line 1: meter.rate: unknown key"),
        (TCP + "rails: [5V, 3V3]", "one low rail"),
        (TCP + "rails: [5VV]", "no rail '5VV'"),
        (TCP + "rails: {3V3: {max: 5V}}", "at most 3.96 V"),
        (TCP + "rails: {3V3: {nominal: 5V}}", "cannot have another `nominal`"),
        (TCP + "rails: {3V3: {}, 3.3V: {}}", "the same rail"),
        (TCP + "rails: {5V: {channel: 1}}", "has no `channel`"),
        (TCP + "rails: {5V: {calibration: {current_offset: 15}}}", "not a current"),
        (TCP + "rails: {5V: {calibration: {current_gain: 101}}}", "less than or equal to 2"),
        (TCP + "limits: {current: {12W: 1A}}", "no rail '12W'"),
        (TCP + "limits: {over: 1ms}", "`power`, `current` or both"),
        (TCP + "targets: {t: {device: d, serial: 0012345}}", "Put it in quotes"),
        (TCP + "targets: {t: {device: d, destructible: true}}", "`serial` go together"),
        (VISA, "each give a `channel`"),
        (VISA + "rails: {5V: {channel: 1}, 12V: {channel: 1}}", "the same `channel`"),
        (VISA + "rails: {VDD: {channel: 1}}", "give its `nominal`"),
        (SIGROK + "rails: {5V: {current: {channel: 'A0,A1'}}}", "should match pattern"),
        (SIGROK + "rails: {5V: {current: {channel: A0}}}\nlimits: {power: 9W}", "cannot cut"),
    ],
)
def test_a_bench_that_cannot_work_is_refused(tmp_path, text, expected):
    (tmp_path / "bench.yaml").write_text(text)
    with pytest.raises(BadInput) as raised:
        load_bench(tmp_path / "bench.yaml")
    assert expected in str(raised.value)


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[2].glob("hw/*.yaml")), ids=str)
def test_example_bench_files_load(path):
    assert load_bench(path).name != "bench"


def test_a_quantity_with_few_digits_has_no_exponent():
    texts = [format_quantity(it, "J", 2) for it in (0.3014, 1234, 0.00126)]
    assert texts == ["300 mJ", "1200 J", "1.3 mJ"]
