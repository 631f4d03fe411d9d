"""A baseline's file is committed, so merges and editors can damage it."""

import pytest

import rig


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n<<<<<<< HEAD\n"runs": []}', "line 2"),
        ('{"name": "a", "runs": [{"name": "a", "kind": "guess"}]}', "runs.0.kind"),
        ('{"name": "a", "runs": [], "format_version": "1"}', "format_version"),
        ('{"name": "a", "runs": [], "format_version": 2}', "newer powerrig"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=["a merge conflict", "a wrong value", "a quoted version", "a later version", "too deep"],
)
def test_a_damaged_file_is_refused_with_its_cause(tmp_path, text, cause):
    (path := tmp_path / "release.json").write_text(text)
    with pytest.raises(rig.BadInput, match=cause):
        rig.load_run(path)
