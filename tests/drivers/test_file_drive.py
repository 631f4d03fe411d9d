import os
import stat

import pytest

from drivers.drive.file import FileDrive
from rig.errors import Refused

MIB = 1024**2


def test_a_new_file_is_filled_and_may_be_written_again(tmp_path):
    path = tmp_path / "t.bin"
    FileDrive(path, 5 * MIB, False).io_target(writes=True)
    assert not path.exists()
    FileDrive(path, 5 * MIB, False).prepare(lambda: None)
    assert path.stat().st_blocks * 512 >= path.stat().st_size == 5 * MIB
    assert FileDrive(path, None, False).io_target(writes=True).capacity_bytes == 5 * MIB


def test_somebody_elses_file_is_only_read(tmp_path):
    path = tmp_path / "thesis.tex"
    path.write_bytes(bytes(MIB))
    assert FileDrive(path, None, False).io_target(writes=False).path == path
    with pytest.raises(Refused, match="overwrite"):
        FileDrive(path, None, False).io_target(writes=True)
    with pytest.raises(Refused, match="extend"):
        FileDrive(path, 2 * MIB, False).prepare(lambda: None)
    assert path.stat().st_size == MIB
    assert FileDrive(path, None, True).io_target(writes=True).path == path


@pytest.mark.parametrize("writes", [False, True])
def test_a_block_device_is_refused_even_through_a_link(tmp_path, writes):
    node = tmp_path / "disk"
    try:
        os.mknod(node, stat.S_IFBLK | 0o600, os.makedev(240, 77))  # no driver has this number
    except PermissionError:
        pytest.skip("making a device node needs root")
    (tmp_path / "link").symlink_to(node)
    for path in (node, tmp_path / "link"):
        with pytest.raises(Refused, match="is a device, not a file"):
            FileDrive(path, MIB, True).io_target(writes)


def test_a_folder_or_a_dangling_link_is_refused(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "nothing")
    for path in (tmp_path, tmp_path / "link"):
        with pytest.raises(Refused, match="not a plain file"):
            FileDrive(path, MIB, True).io_target(writes=True)


def test_holes_and_a_shared_filesystem_are_warned_of(tmp_path):
    path = tmp_path / "sparse"
    path.touch()
    os.truncate(path, MIB)
    shared, holes = map(str, FileDrive(path, None, False).findings(tmp_path))
    assert "same filesystem" in shared
    assert "holes" in holes


def test_a_file_behind_a_loop_device_is_only_read(loop, tmp_path):
    (link := tmp_path / "link").hardlink_to(loop()["serial"])
    assert FileDrive(link, None, True).io_target(writes=False).path == link
    with pytest.raises(Refused, match="is behind /dev/loop"):
        FileDrive(link, None, True).io_target(writes=True)
