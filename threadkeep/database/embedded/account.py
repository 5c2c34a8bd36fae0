"""Runs the programs of Postgres, which refuse to run as root, without altering the machine.

Root has two ways to appear as `nobody` and still reach its private folders. Neither adds an account or opens
a folder to anyone.
"""

import ctypes
import os
import pwd
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from threadkeep.database.embedded.errors import EmbeddedError

CLONE_NEWUSER = 0x10000000
CAP_DAC_OVERRIDE = 1
CAPABILITY_VERSION = 0x20080522
PR_SET_PDEATHSIG = 1
PR_SET_SECUREBITS = 28
PR_SET_NO_NEW_PRIVS = 38
PR_CAP_AMBIENT = 47
PR_CAP_AMBIENT_RAISE = 2
SECBIT_NO_SETUID_FIXUP = 4


@dataclass(frozen=True)
class Account:
    """Who Postgres is to the rest of the machine, and how a child process becomes that."""

    uid: int
    become: Callable[[], None] = lambda: None

    def enter(self) -> None:
        """Runs in the child, between fork and exec."""
        self.become()
        if sys.platform == "linux":
            _prctl(PR_SET_PDEATHSIG, signal.SIGINT)  # Postgres stops cleanly if its watcher is killed.

    def own(self, folder: Path) -> None:
        """Hands a data folder over. The top goes last, so that an interrupted hand-over is done again."""
        if folder.stat().st_uid != self.uid:
            for path in [*folder.rglob("*"), folder]:
                os.chown(path, self.uid, os.getegid(), follow_symlinks=False)
        folder.chmod(0o700)


def choose_account(home: Path, programs: Path) -> Account:
    """The first account that can write to `home` and run Postgres."""
    if os.geteuid() != 0:
        return Account(os.geteuid())
    if sys.platform == "linux":
        nobody = pwd.getpwnam("nobody")
        for account in (Account(0, lambda: _unshare(nobody)), Account(nobody.pw_uid, lambda: _drop(nobody))):
            trial = ["/bin/sh", "-c", 'test -w "$0" && "$1" -V', str(home), str(programs / "postgres")]
            with suppress(subprocess.SubprocessError):
                subprocess.run(trial, preexec_fn=account.enter, capture_output=True, check=True)
                return account
    raise EmbeddedError(
        "Postgres refuses to run as root, and this system gives root no private way to run it as another "
        "user. Run as an ordinary user."
    )


def _unshare(user: pwd.struct_passwd) -> None:
    """Looks like `user` from inside a new user namespace. Files still belong to root."""
    group = os.getegid()
    _call("unshare", CLONE_NEWUSER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{user.pw_uid} 0 1")
    Path("/proc/self/gid_map").write_text(f"{user.pw_gid} {group} 1")


def _drop(user: pwd.struct_passwd) -> None:
    """Becomes `user`, keeping only root's right to pass file permissions. Docker's defaults allow this."""
    _prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP)
    os.setgroups([])
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)
    kept = 1 << CAP_DAC_OVERRIDE
    _call("capset", (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)(kept, kept, kept))
    _prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_OVERRIDE)
    _prctl(PR_SET_NO_NEW_PRIVS, 1)


def _prctl(option: int, first: int, second: int = 0) -> None:
    _call("prctl", option, *map(ctypes.c_ulong, (first, second, 0, 0)))


def _call(name: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), name)(*arguments):
        raise OSError(ctypes.get_errno(), f"{name} failed")
