"""Matrices, groups, repeats, scales, included suites, and the schema."""

import json
import tracemalloc
from pathlib import Path

import jsonschema
import pytest

from rig.errors import BadInput
from rig.language.source import json_schema
from rig.models.documents import Document, read_document
from sequences.library import describe_suites
from tests.support.language import KINDS, LIBRARY

ROOT = Path(__file__).parents[2]
SWEEP = """\
parameters: {scale: full, time: 60s, sizes: [4k, 128k], cap: }
scales:
  quick: {time: 1s}
defaults:
  duration: ${time}
steps:
  - part: reads
    workload: {pattern: random, read: 100%, power_cap: "${cap}"}
    matrix:
      block_size: ${sizes}
      depth: [1, 64]
    limits:
      mean_power: {max: 5W}
  - part: rest
    idle: {}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text, **overrides):
        Path("s.yaml").write_text(text)
        return LIBRARY.load("s.yaml", overrides)

    return load


def titles(sequence):
    return [step.title for step in sequence.all_steps]


def test_a_matrix_gives_each_combination_with_the_last_key_fastest(load):
    sequence = load(SWEEP)
    assert titles(sequence) == [
        *(f"{size} random read QD{depth}" for size in ("4k", "128k") for depth in (1, 64)),
        "idle",
    ]
    assert [step.action.duration_s for step in sequence.steps] == [60] * 5
    assert (sequence.steps[1].action.threads, sequence.steps[1].action.queue_depth) == (64, 1)
    assert sequence.steps[3].place.point == {"block_size": "128k", "depth": 64}


def test_the_command_line_beats_the_scale_which_beats_the_defaults(load):
    assert load(SWEEP, scale="quick").steps[0].action.duration_s == 1
    assert load(SWEEP, scale="quick", time="1.5 min").steps[0].action.duration_s == 90
    assert titles(load(SWEEP, sizes="512, 1M", cap="PS2", only="reads"))[::2] == [
        "512B random read QD1, PS2",
        "1M random read QD1, PS2",
    ]
    assert titles(load(SWEEP, only="rest")) == ["idle"]


def test_an_engine_that_queues_takes_the_depth_in_few_threads(load):
    step = load(SWEEP.replace("read: 100%", "read: 100%, io_engine: io_uring")).steps[1]
    assert (step.action.threads, step.action.queue_depth) == (2, 32)


def test_a_group_hands_down_its_matrix_tag_and_those_limits_that_fit(load):
    sequence = load("""\
steps:
  - matrix: {volts: [4.75V, 5V], power_state: [1]}
    repeat: 2
    tag: at ${volts}
    limits: {iops: {min: 5 kIOPS}, mean_power: {max: 5W}}
    steps:
      - supply: {volts: {5V: "${volts}"}}
      - {name: rest, idle: {duration: 1s}, limits: {mean_power: {max: 1W}}}
""")
    assert titles(sequence)[1::2] == ["rest, volts 4.75V, PS1", "rest, volts 5V, PS1"] * 2
    rest = sequence.steps[5]
    assert (rest.test_id.key, rest.place.repetition) == ("idle/as-is#at 4.75V", 2)
    assert {name: limit.max for name, limit in rest.given_limits.items()} == {"mean_power": "1W"}
    assert (sequence.steps[4].action.volts, sequence.steps[4].limits) == ({"5V": 4.75}, None)


def test_an_included_file_brings_its_own_parameters_set_up_and_teardown(load):
    Path("inner.yaml").write_text(SWEEP + "setup: [trim: {}]\nteardown: [erase: {}]\n")
    outer = "steps:\n  - suite: inner.yaml\n    with: {sizes: 8k}\n"
    sequence = load(outer, **{"suite.time": "3s"})
    assert titles(sequence)[:2] == ["TRIM", "8k random read QD1"]
    assert ([it.title for it in sequence.teardown], sequence.steps[1].action.duration_s) == (
        ["secure erase"],
        3,
    )
    with pytest.raises(BadInput, match="include itself"):
        load("steps: [suite: s.yaml]")
    with pytest.raises(BadInput, match="no suite 'inner"):
        LIBRARY.build(Document("", {"steps": [{"suite": "inner.yaml"}]}), {})


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("matrix:", "matrx:", "line 9: steps[0].matrx: unknown key. Did you mean 'matrix'?"),
        ("depth:", "dept:", "line 11: steps[0].matrix.dept: no step here has this field"),
        ("[1, 64]", "[1, x]", "line 11: steps[0].matrix.depth: 'x' is not a whole number"),
        ("[1, 64]", "[]", "line 11: steps[0].matrix.depth"),
        ("read: 100%", "read: 100%, depth: 2", "line 8: steps[0].workload.depth: a matrix varies"),
        ("  duration:", "  duraton:", "line 5: defaults.duraton: unknown key. Did you mean"),
        ("time: 60s", "time: 5V", "line 5: defaults.duration (${time}): '5V' is not a time"),
        ("mean_power", "mean_pwr", "line 13: steps[0].limits.mean_pwr: unknown key. Did you mean"),
        ("mean_power: {max: 5W}", "write_iops: {max: 5}", "has no write_iops"),
        ("read: 100%", "read: 100%, bs: 4k", "Did you mean 'block_size'?"),
        ("read: 100%", "read: 100%, repeat: 2", "it goes beside `workload`"),
        ("5W", "5", "line 13: steps[0].limits.mean_power.max: 5 has no unit"),
        ("5W", "5 IOPS", "is not a power"),
        ("{max: 5W}", "5W", "say which way"),
        ("{max: 5W}", "{max: 5W, min: 6W}", "nothing could pass"),
        ("mean_power: {max: 5W}", "ready_time: {max: 1s}", "has no ready_time"),
        ("idle: {}", "idle: {}\n    summary: knee", "line 16: steps[1].summary: it needs a `matrix`"),
        ("idle: {}", "idle: {}\n    steps: []", "only one of"),
        ("idle: {}", "supply: {mode: 5V}", "cannot change the output mode"),
        ("idle: {}", "repeat: 1000\n    steps: [{repeat: 1000, steps: []}]", "over 10,000 steps"),
    ],
)  # fmt: skip
def test_a_mistake_is_placed_where_it_was_written(load, old, new, expected):
    with pytest.raises(BadInput, match=r"^s\.yaml, line") as raised:
        load(SWEEP.replace(old, new))
    assert expected in str(raised.value)


@pytest.mark.parametrize(
    ("override", "expected"),
    [({"scale": "quik"}, "'quick'"), ({"only": "read"}, "'reads'"), ({"suite.x": 1}, "no suite")],
)
def test_a_choice_that_does_not_exist_is_refused(load, override, expected):
    with pytest.raises(BadInput, match=expected):
        load(SWEEP, **override)


@pytest.mark.parametrize("name", [*LIBRARY.names, *map(str, sorted(ROOT.glob("examples/*.yaml")))])
def test_what_ships_fits_the_schema_and_survives_being_sent_and_stored(name):
    written = LIBRARY.suite(name) if name in LIBRARY.names else read_document(Path(name))
    sent = (sequence := LIBRARY.load(name, {})).document()
    for content in (written.content, sent | {"steps": sent["steps"][:5]}):
        jsonschema.validate(content, json_schema(KINDS.actions))
    assert KINDS.stored(sent) == sequence
    assert LIBRARY.build(Document("", sent), {}) == sequence


def test_the_published_schema_is_current_and_catches_a_misspelling():
    schema = json.loads((ROOT / "docs/sequence.schema.json").read_text())
    assert schema == json_schema(KINDS.actions), "run: rig schema > docs/sequence.schema.json"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"steps": [{"workload": {"blocksize": "4k"}}]}, schema)


@pytest.mark.parametrize("name", sorted(set(LIBRARY.names) - {"demo"}))
def test_a_full_suite_measures_for_long_enough_and_a_quick_one_keeps_its_methods(name):
    full, quick = (LIBRARY.load(name, {"scale": scale}) for scale in ("full", "quick"))
    least_s = {"claims": 20, "ocp-power": 30, "review": 30}.get(name, 60)
    assert all(
        it.action.duration_s >= least_s for it in full.steps if it.key in ("workload", "idle")
    )

    def methods(sequence):
        return {(step.key, *(group.kind for group in step.groups)) for step in sequence.steps}

    assert methods(quick) == methods(full)


@pytest.mark.parametrize(
    "written",
    [
        {"parameters": {"p": "x" * 90_000}, "steps": [{"idle": {}, "name": "${p}" * 25_000}]},
        {"parameters": {"p": ["x" * 1000] * 90}, "steps": [{"idle": {}, "name": ["${p}"] * 9000}]},
        {
            "steps": [
                {
                    "idle": {},
                    "name": "${a}${b}${c}",
                    "matrix": {key: [*range(1000)] for key in "abc"},
                }
            ]
        },
    ],
    ids=["text", "lists", "matrix"],
)
def test_a_sequence_that_unrolls_too_far_is_refused_before_it_takes_memory(written):
    tracemalloc.start()
    try:
        with pytest.raises(BadInput, match=r"32 million|10,000"):
            LIBRARY.build(Document("s", written), {})
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_the_longest_sequence_may_be_sent_again_as_it_was_unrolled():
    step = {"workload": {"pattern": "random", "block_size": "4k", "read": "70%", "duration": 1}}
    step |= {"limits": {"mean_power": {"max": "5W"}}, "repeat": 100}
    step |= {"matrix": {"threads": [*range(1, 101)]}}
    unrolled = LIBRARY.build(Document("s", {"steps": [step]}), {}).document()
    assert len(LIBRARY.build(Document("s", unrolled), {}).steps) == 10_000


def test_each_parameter_of_a_shipped_suite_has_help():
    for suite in describe_suites():
        assert [name for name in suite.parameters if not suite.help.get(name)] == [], suite.name


def test_help_is_only_for_parameters_that_exist():
    written = {"parameters": {"time": "1s"}, "steps": [{"idle": {"duration": "${time}"}}]}
    assert LIBRARY.build(Document("s", written | {"help": {"time": "Like ${this}."}}), {}).steps
    with pytest.raises(BadInput, match=r"help\.tiem: no such parameter\. Did you mean 'time'"):
        LIBRARY.build(Document("s", written | {"help": {"tiem": "How long."}}), {})
