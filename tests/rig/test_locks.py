"""File locks."""

import errno
import fcntl
import os

import pytest

from rig.storage.locks import lock_folder


def test_a_folder_has_one_holder_until_it_is_released(tmp_path):
    with lock_folder(tmp_path):
        assert lock_folder(tmp_path) is None
    lock_folder(tmp_path).release()
    lock_folder(tmp_path).release()


def test_a_lock_that_the_filesystem_refuses_leaves_no_descriptor_open(tmp_path, monkeypatch):
    descriptors = []

    def refuse(descriptor, _):
        descriptors.append(descriptor)
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(OSError, match="No locks available"):
        lock_folder(tmp_path)
    with pytest.raises(OSError, match="Bad file descriptor"):
        os.fstat(descriptors[0])
