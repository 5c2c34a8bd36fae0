"""The detached process that makes the cluster, runs Postgres, keeps its log, and stops it.

Its output is a pipe to the process that launched it. It writes there only why it failed, and closes the pipe
once the server is ready.
"""

import itertools
import os
import pwd
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from threadkeep.database.embedded.account import choose_account
from threadkeep.database.embedded.cluster import (
    DATABASE,
    PORT,
    ROLE,
    SOCKET,
    Cluster,
    answers,
    is_private,
    open_lock,
    release,
    take,
)
from threadkeep.database.embedded.errors import EmbeddedError

LOG_LIMIT = 1_000_000  # Bytes.
INITDB = [
    f"--username={ROLE}",
    "--auth-local=trust",  # The socket's folder admits only its owner.
    "--auth-host=reject",
    "--encoding=UTF8",
    "--locale=C",
    "--locale-provider=builtin",  # Knows all of Unicode, and sorts alike on every machine.
    "--builtin-locale=C.UTF-8",
    "--no-instructions",
    # Given here, these spare initdb its trial runs, and can be edited in postgresql.conf.
    "--set=max_connections=200",
    "--set=timezone=UTC",
]
SETTINGS = {
    "search_path": "public",  # without "$user", which would make schema="threadkeep" everyone's default
    "listen_addresses": "",
    "port": PORT,
    "dynamic_shared_memory_type": "mmap",  # In the data folder, so a kill leaves nothing in /dev/shm.
    "log_checkpoints": "off",
    # Offers no extension. The one that is bundled, pgvector, kills Postgres on a CPU without AVX-512 or SVE.
    "extension_control_path": "/nonexistent",
    # Errors, statements and details can all quote the user's data.
    "log_min_messages": "log",
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
}
# libpq fills whatever a conninfo leaves out from PG* variables, which are meant for some other server.
CLIENT = (
    f"port={PORT} user={ROLE} dbname={DATABASE} hostaddr='' options='' client_encoding=UTF8 sslmode=disable "
    "sslrootcert='' sslnegotiation=postgres sslcertmode=allow gssencmode=disable channel_binding=disable "
    "require_auth=none target_session_attrs=any"
)


class Watcher:
    """Made only while holding the watcher's lock."""

    def __init__(self, cluster: Cluster, programs: Path, lock: int) -> None:
        self.cluster = cluster
        self.programs = programs
        self.lock = lock
        self.account = choose_account(cluster.home, programs)
        self.users = open_lock(cluster.users_lock)
        self.postgres_lock = open_lock(cluster.postgres_lock)
        self.log = os.open(cluster.log, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self.output, self.childs_output = os.pipe()
        self.recent = b""

    def run(self, idle: float, create: bool) -> None:
        self.cluster.address.unlink(missing_ok=True)
        while not take(self.postgres_lock):
            self.cluster.end_strays()
        if create and not self.cluster.data.exists():
            self.initialize()
        self.account.own(self.cluster.data)
        sockets = self.socket_folder()
        try:
            # With the lock taken these are stale, even if the process id in them is in use again.
            (self.cluster.data / "postmaster.pid").unlink(missing_ok=True)
            (sockets / f"{SOCKET}.lock").unlink(missing_ok=True)
            settings = {**SETTINGS, "unix_socket_directories": sockets, "cluster_name": self.cluster.title()}
            options = [f"--{name}={value}" for name, value in settings.items()]
            postgres = self.spawn("postgres", self.cluster.data, options)
            try:
                self.announce(postgres, sockets)
                self.watch(postgres, sockets, idle)
            finally:
                self.stop(postgres)
        finally:
            shutil.rmtree(sockets, ignore_errors=True)

    def initialize(self) -> None:
        """Builds the cluster under another name, so that a half-made one is never taken for a database."""
        draft = self.cluster.data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        self.account.own(draft)
        initdb = self.spawn("initdb", draft, INITDB)
        while initdb.poll() is None:
            self.read_output(0.01)
        if initdb.returncode:
            raise self.failure(initdb)
        draft.rename(self.cluster.data)
        home = os.open(self.cluster.home, os.O_RDONLY)
        os.fsync(home)
        os.close(home)

    def socket_folder(self) -> Path:
        """The same folder every time, unless someone else has taken its name."""
        prefix = self.cluster.socket_prefix()
        numbers = itertools.count()
        while True:
            folder = Path(f"{prefix}{next(numbers)}")
            with suppress(FileExistsError):
                folder.mkdir(mode=0o700)
                return folder
            if is_private(folder):
                return folder

    def spawn(self, program: str, data: Path, options: list[str]) -> subprocess.Popen[bytes]:
        self.recent = b""
        return subprocess.Popen(
            [self.programs / program, "-D", data, *options],
            stdout=subprocess.DEVNULL,
            stderr=self.childs_output,
            pass_fds=[self.postgres_lock],
            preexec_fn=self.account.enter,
        )

    def announce(self, postgres: subprocess.Popen[bytes], sockets: Path) -> None:
        """Waits until the server is ready, publishes its address, and lets the launcher go."""
        while not answers(sockets):
            if postgres.poll() is not None:
                raise self.failure(postgres)
            self.read_output(0)
            time.sleep(0.02)
        if not self.is_in_place():
            raise EmbeddedError("Its folder was moved or deleted.")
        # A client that outlives the server must not trust another user's socket at the same path.
        peer = ""
        with suppress(KeyError):
            peer = pwd.getpwuid(self.account.uid).pw_name.replace("\\", "\\\\").replace("'", "\\'")
        self.leave_pgvector(f"host={sockets} {CLIENT}")
        draft = self.cluster.address.with_suffix(".new")
        draft.write_text(f"host={sockets} {CLIENT} requirepeer='{peer}'")
        draft.rename(self.cluster.address)
        for stream in (1, 2):
            os.dup2(self.log, stream)

    def leave_pgvector(self, conninfo: str) -> None:
        script = Path(__file__).with_name("leave_pgvector.sql")
        options = ["--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={script}", conninfo]
        done = subprocess.run(
            [self.programs / "psql", *options], capture_output=True, text=True, errors="replace"
        )
        if done.returncode:
            raise EmbeddedError(
                f"Its vectors could not be converted, and are unchanged.\n{done.stderr.strip()}"
            )

    def watch(self, postgres: subprocess.Popen[bytes], sockets: Path, idle: float) -> None:
        """Returns when the server is idle, dead, out of reach, or told to stop."""
        last_used, last_visit = time.monotonic(), 0
        needed = (self.cluster.address, sockets / SOCKET)
        while postgres.poll() is None and self.is_in_place() and all(map(os.path.exists, needed)):
            visit = os.fstat(self.users).st_mtime_ns  # Shows a user who came and went between two looks.
            unused = take(self.users)
            if not unused or visit != last_visit:
                last_used, last_visit = time.monotonic(), visit
            elif time.monotonic() - last_used >= idle:
                # A newcomer gets the users' lock only after this, finds no address, and starts afresh.
                self.cluster.address.unlink(missing_ok=True)
            release(self.users)
            self.read_output(0.1)

    def stop(self, postgres: subprocess.Popen[bytes]) -> None:
        if self.is_in_place():
            self.cluster.address.unlink(missing_ok=True)
        for request in (signal.SIGINT, signal.SIGQUIT, signal.SIGKILL):
            postgres.send_signal(request)
            deadline = time.monotonic() + 30
            while postgres.poll() is None and time.monotonic() < deadline:
                self.read_output(0.01)
        self.read_output(0)
        os.close(self.postgres_lock)
        if self.is_in_place():
            self.cluster.end_strays()  # A busy backend does not notice that its postmaster was killed.

    def is_in_place(self) -> bool:
        """False once the folder is moved or deleted, even if another has taken its place."""
        try:
            return os.path.samestat(os.fstat(self.lock), self.cluster.watcher_lock.stat())
        except OSError:
            return False

    def read_output(self, timeout: float) -> None:
        """Moves what Postgres has printed to the log, dropping the older half of a full log."""
        if not select.select([self.output], [], [], timeout)[0]:
            return
        text = os.read(self.output, 65536)
        self.recent = (self.recent + text)[-2000:]
        with suppress(OSError):  # A full disk is no reason to stop watching.
            size = os.fstat(self.log).st_size
            if size + len(text) > LOG_LIMIT:
                text = os.pread(self.log, LOG_LIMIT // 2, size - LOG_LIMIT // 2) + text
                os.ftruncate(self.log, 0)
            os.write(self.log, text)

    def failure(self, process: subprocess.Popen[bytes]) -> EmbeddedError:
        self.read_output(0)
        said = self.recent.decode(errors="replace").strip()
        return EmbeddedError(f"Postgres ended with status {process.returncode}.\n{said}")


def main(folder: str, programs: str, idle: str, mode: str) -> None:
    if os.fork():  # Leaves the launcher no child to wait for.
        os._exit(0)
    os.umask(0o077)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    cluster = Cluster(Path(folder))
    try:
        lock = open_lock(cluster.watcher_lock)
        if take(lock):
            Watcher(cluster, Path(programs), lock).run(float(idle), create=mode == "create")
    except (EmbeddedError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
