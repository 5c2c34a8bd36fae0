"""Names this process, so that another on the same host can tell when it is gone."""

import hashlib
import os
import socket
import sys
from functools import cache
from pathlib import Path


def this_process() -> str:
    return f"{_host()}:{os.getpid()}"


def is_dead(process: str) -> bool:
    """Whether the process is provably gone. Of one on another host, or with a reused pid, nothing is proved."""
    import psutil

    host, _, pid = process.partition("/")[0].rpartition(":")
    if host != _host():
        return False
    try:
        if os.name == "posix":
            os.kill(int(pid), 0)  # /proc can hide another user's process; this does not
        return bool(psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE)
    except (ProcessLookupError, psutil.NoSuchProcess):
        return True
    except (PermissionError, psutil.AccessDenied):
        return False


@cache
def _host() -> str:
    """Equal only for processes that see the same pids: containers can share a name, a kernel or both."""
    if sys.platform == "linux":
        boot = Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/pid")
    else:
        import psutil

        boot = str(psutil.boot_time())
    return f"{socket.gethostname().replace('/', '-')}:{hashlib.blake2b(boot.encode(), digest_size=6).hexdigest()}"
