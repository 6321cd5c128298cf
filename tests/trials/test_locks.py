import errno
import subprocess
import sys

import pytest

from skysift.errors import UserError
from skysift.trials.locks import lock_run

fcntl = pytest.importorskip("fcntl")

KILLED_HOLDER = """
import fcntl, sys
from pathlib import Path
from skysift.trials.locks import lock_run

def fail_flock(*arguments):
    raise OSError(int(sys.argv[2]), "unsupported")

if int(sys.argv[2]):
    fcntl.flock = fail_flock
with lock_run(Path(sys.argv[1]), shared=True):
    print("locked", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(params=[0, errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP], autouse=True)
def flock_errno(request, monkeypatch):
    """Run each test with flock, and with each way that a file system can lack it."""

    def fail_flock(*arguments):
        raise OSError(request.param, "unsupported")

    if request.param:
        monkeypatch.setattr(fcntl, "flock", fail_flock)
    return request.param


@pytest.mark.parametrize(("first", "second"), [(False, False), (False, True), (True, False)])
def test_exclusive_lock_conflicts_with_any_other(tmp_path, first, second):
    with (
        lock_run(tmp_path, shared=first),
        pytest.raises(UserError, match="another run is using"),
        lock_run(tmp_path, shared=second),
    ):
        pass
    with lock_run(tmp_path, shared=second):
        pass


def test_every_shard_must_release_its_lock(tmp_path):
    with lock_run(tmp_path, shared=True):
        with lock_run(tmp_path, shared=True):
            pass
        with pytest.raises(UserError), lock_run(tmp_path, shared=False):
            pass
    assert [path.name for path in tmp_path.iterdir()] == ["run.lock"]


def test_lock_of_a_killed_process_is_released(tmp_path, flock_errno):
    arguments = [sys.executable, "-c", KILLED_HOLDER, tmp_path, str(flock_errno)]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline().strip() == b"locked"
        with pytest.raises(UserError), lock_run(tmp_path, shared=False):
            pass
        holder.kill()
    with lock_run(tmp_path, shared=False):
        assert not list(tmp_path.glob("shard-*"))
