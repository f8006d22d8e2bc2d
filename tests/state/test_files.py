import datetime as dt
import errno
import hashlib
import os
import pickle
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

import nexting as nx


def model(y=1.0):
    linear = nx.Linear(nx.LMS(1.0), 1)
    linear.learn([1], y)
    return linear


@pytest.fixture
def path(tmp_path):
    model().save(tmp_path / "state")
    return tmp_path / "state"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda b: b"", "is empty"),
        (lambda b: b[:9], "is truncated"),
        (lambda b: b[:-40], "truncated or damaged"),
        (lambda b: b[:-40] + bytes([b[-40] ^ 1]) + b[-39:], "truncated or damaged"),
        (lambda b: pickle.dumps(print), "not a nexting state file"),
        (lambda b: b.replace(b"state 2", b"state 99", 1), "format 99, newer"),
    ],
)
def test_a_file_that_cannot_be_opened_says_why(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(nx.StateError, match=message):
        nx.load(path)


def test_a_file_can_name_no_class_but_the_librarys(path):
    content = path.read_bytes()[:-32].replace(b'"LMS"', b'"subprocess.Popen"')
    path.write_bytes(content + hashlib.sha256(content).digest())
    with pytest.raises(nx.StateError, match="not part of nexting"):
        nx.load(path)


def test_a_users_rule_must_be_passed_even_if_it_shares_a_name(path):
    @dataclass(frozen=True)
    class LMS(nx.LMS):
        pass

    nx.Linear(LMS(), 1).save(path)
    with pytest.raises(nx.StateError, match="rules="):
        nx.load(path)
    assert type(nx.load(path, rules=[LMS]).rule) is LMS


def test_a_full_disk_leaves_the_previous_state(path, monkeypatch):
    def fail(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(nx.StateError, match="No space"):
        model(2.0).save(path)
    assert nx.load(path).weights == [1]
    assert list(path.parent.iterdir()) == [path]


def test_a_kill_during_a_save_leaves_the_previous_state(path):
    script = f"""
import os, nexting as nx
os.fsync = lambda _: os.kill(os.getpid(), 9)
nx.Linear(nx.LMS(), 5).save({str(path)!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert nx.load(path).weights == [1]


def test_saves_at_once_leave_one_of_them_whole(path):
    def save_and_load(y):
        model(y).save(path)
        return nx.load(path).weights[0]

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(save_and_load, np.arange(2.0, 22.0))) <= set(range(2, 22))


def test_saving_keeps_a_link_and_the_files_permissions(path):
    path.chmod(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    model(2.0).save(link)
    assert link.is_symlink()
    assert nx.load(path).weights == [2]
    assert path.stat().st_mode & 0o777 == 0o600


def test_labels_can_wait_under_the_keys_that_people_use(path):
    keys = [uuid.UUID(int=7), dt.datetime(2027, 1, 2, 3), dt.date(2027, 1, 2), ("a", 1), b"k", 1.5]
    waiting = nx.Regressor()
    for key in keys:
        waiting.observe(key, {"x": 1.0})
    waiting.save(path)
    resumed = nx.load(path)
    for key in keys:
        resumed.resolve(key, 1.0)
    assert resumed.describe()["waiting"] == 0
