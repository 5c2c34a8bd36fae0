"""The embedded server, on real processes."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from threadkeep.database.embedded import EmbeddedError, EmbeddedServer, NoDatabase
from threadkeep.database.embedded.cluster import Cluster
from threadkeep.database.embedded.watcher import LOG_LIMIT
from threadkeep.database.errors import DatabaseDown
from threadkeep.errors import UsageError

as_root = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="Acting as other users needs root on Linux."
)
START = """
import os, sys, time
from threadkeep.database.embedded import EmbeddedServer
server = EmbeddedServer(sys.argv[1], idle=float(sys.argv[2]))
print(server.start(), flush=True)
"""


def program(server, then="", idle=60, python=sys.executable, **options):
    command = [python, "-c", START + then, server.folder, str(idle)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)


def sql(conninfo, statement):
    with psycopg.connect(conninfo, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchone()[0] if cursor.description else None


def until(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def postmaster(server):
    return psutil.Process(int((Cluster(server.folder).data / "postmaster.pid").read_text().split()[0]))


def ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def sockets(conninfo):
    return Path(conninfo_to_dict(conninfo)["host"])


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    server = EmbeddedServer(tmp_path_factory.mktemp("embedded") / "template")
    sql(server.start(), "CREATE TABLE kept AS SELECT 42 AS answer")
    server.stop()
    yield server.folder
    shutil.rmtree(server.folder)


@pytest.fixture
def place():
    """Makes servers in a 0700 folder, `place.top`, and stops them afterwards."""
    made = []

    def place(name="db", **options):
        made.append(EmbeddedServer(place.top / name, **options))
        return made[-1]

    place.top = Path(tempfile.mkdtemp())
    yield place
    for server in made:
        server.stop()
    shutil.rmtree(place.top)


@pytest.fixture
def server(place, template):
    server = place()
    shutil.copytree(template, server.folder)
    return server


@pytest.mark.slow
def test_many_first_users_share_one_private_server_at_an_awkward_path(place):
    server = place(f"""it's a "café" $HOME/{"long " * 40}x/.threadkeep""")
    subprocess.run(["git", "init", "-q", place.top], check=True)
    others = [program(server) for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        found = set(threads.map(lambda _: server.start(), range(4)))
    (conninfo,) = found | {other.communicate()[0].strip() for other in others}

    assert Cluster(server.folder).log.read_text().count("ready to accept") == 1
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=place.top) == b""
    for folder in (place.top, server.folder, Cluster(server.folder).home, sockets(conninfo)):
        assert folder.stat().st_mode & 0o777 == 0o700
    settings = {"listen_addresses": "", "fsync": "on", "server_encoding": "UTF8", "max_connections": "200"}
    assert {name: sql(conninfo, f"SHOW {name}") for name in settings} == settings
    assert sql(conninfo, "SELECT upper('é')") == "É"
    sql(conninfo, "CREATE DATABASE other")
    sql(conninfo, "CREATE TABLE kept ()")
    assert b"CREATE TABLE" in subprocess.check_output([server.bin / "pg_dump", conninfo])


@pytest.mark.slow
def test_settings_for_another_postgres_have_no_effect(place, monkeypatch):
    for pair in (
        f"PGHOST={place.top} PGPORT=1 PGHOSTADDR=unusable PGDATA={place.top}/other PGUSER=bo PGDATABASE=shop "
        "PGSSLMODE=verify-full PGSSLROOTCERT=system PGSSLNEGOTIATION=direct PGSSLCERTMODE=require "
        "PGGSSENCMODE=require PGCHANNELBINDING=require PGREQUIREAUTH=scram-sha-256 PGREQUIREPEER=bo "
        "PGTARGETSESSIONATTRS=standby PGCLIENTENCODING=LATIN1 PGOPTIONS=-csearch_path=none LC_ALL=xx_XX"
    ).split():
        monkeypatch.setenv(*pair.split("=", 1))
    conninfo = place().start()
    assert sql(conninfo, "SELECT current_schema || ' 日本'") == "public 日本"
    assert os.listdir(place.top) == ["db"]


def test_reading_creates_nothing(place):
    server = place("a/b")
    with pytest.raises(NoDatabase, match="no database"):
        server.start(create=False)
    server.stop()
    assert os.listdir(place.top) == []


@pytest.mark.parametrize("name", [".", "notes.txt"])
def test_the_users_own_files_are_refused_and_left_alone(place, name):
    (place.top / "notes.txt").write_text("mine")
    place.top.chmod(0o755)
    with pytest.raises(UsageError, match="neither a Threadkeep database nor an empty folder"):
        place(name).start()
    assert os.listdir(place.top) == ["notes.txt"]
    assert place.top.stat().st_mode & 0o777 == 0o755


def test_an_empty_folder_keeps_its_mode_and_later_files_stay_visible_to_git(place):
    place.top.chmod(0o755)
    Cluster(place.top).prepare()
    (place.top / "agent.py").touch()
    subprocess.run(["git", "init", "-q", place.top], check=True)
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=place.top) == b"?? agent.py\n"
    assert place.top.stat().st_mode & 0o777 == 0o755


def test_another_major_version_is_refused(server):
    (Cluster(server.folder).data / "PG_VERSION").write_text("16\n")
    with pytest.raises(UsageError, match="made by Postgres 16"):
        server.start()


def test_windows_is_told_to_give_a_url(place, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(UsageError, match="THREADKEEP_DATABASE_URL"):
        patch.setattr(sys, "platform", "win32")
        place().start()


def test_a_failed_start_quotes_the_cause(server):
    (Cluster(server.folder).data / "postgresql.auto.conf").write_text("work_mem = 'plenty'\n")
    with pytest.raises(EmbeddedError, match=r"work_mem.*plenty"):
        server.start()
    assert not os.path.exists(Cluster(server.folder).socket_prefix() + "0")


@pytest.mark.slow
def test_a_kill_during_initdb_leaves_no_half_made_database(place):
    server = place()
    draft = Cluster(server.folder).data.with_suffix(".new")
    starter = program(server)
    until((draft / "global" / "pg_control").exists)
    (initdb,) = [
        process
        for process in psutil.process_iter(["name", "cmdline"])
        if process.info["name"] == "initdb" and str(draft) in process.info["cmdline"]
    ]
    for process in (starter, initdb.parent(), initdb):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    starter.communicate()
    with pytest.raises(NoDatabase):
        server.start(create=False)
    assert sql(server.start(), "SELECT 1") == 1


def test_the_server_survives_ctrl_c_and_keeps_nothing_of_its_starter(server):
    reader, writer = os.pipe()
    starter = program(
        server,
        "time.sleep(60)",
        stderr=subprocess.PIPE,
        pass_fds=[writer],
        start_new_session=True,
        env={**os.environ, "SOME_API_KEY": "secret"},
    )
    os.close(writer)
    conninfo = starter.stdout.readline()
    os.killpg(starter.pid, signal.SIGINT)
    assert "KeyboardInterrupt" in starter.communicate(timeout=30)[1]
    with open(reader) as pipe:
        assert pipe.read() == ""
    assert sql(conninfo, "TABLE kept") == 42
    assert "SOME_API_KEY" not in postmaster(server).parent().environ()


@pytest.mark.slow
def test_the_server_stops_after_its_last_user_even_if_its_starter_was_killed(server):
    starter = program(server, "time.sleep(60)", idle=0.1)
    conninfo = starter.stdout.readline()
    watcher = postmaster(server).parent()
    server.start()
    starter.kill()
    starter.communicate()
    time.sleep(0.5)
    assert sql(conninfo, "TABLE kept") == 42
    server.close()
    until(lambda: ended(watcher))
    assert not sockets(conninfo).exists()
    assert "database system is shut down" in Cluster(server.folder).log.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("closer", ["parent", "child"])
def test_closing_on_one_side_of_a_fork_leaves_the_other_a_user(server, closer):
    then = f"if bool(os.fork()) == {closer == 'parent'}: server.close()\nelse: sys.stdin.read()"
    starter = program(server, then, idle=0.1)
    conninfo = starter.stdout.readline()
    time.sleep(0.5)
    assert sql(conninfo, "TABLE kept") == 42
    starter.communicate()
    until(lambda: not sockets(conninfo).exists())


@pytest.mark.slow
def test_a_user_who_arrives_during_an_idle_stop_gets_a_server_that_stays(server):
    server.idle = 0
    for pause in range(0, 240, 30):
        assert sql(server.start(), "SELECT answer FROM kept, pg_sleep(0.11)") == 42
        server.close()
        time.sleep(pause / 1000)
    assert Cluster(server.folder).log.read_text().count("ready to accept") > 1


@pytest.mark.parametrize("lost", ["postmaster", "watcher", "both", "sockets"])
def test_start_brings_a_lost_server_back_at_the_same_address(server, lost):
    conninfo = server.start()
    sql(conninfo, "UPDATE kept SET answer = 43")
    old = postmaster(server)
    with psycopg.connect(conninfo, autocommit=True) as busy:
        backend = psutil.Process(busy.info.backend_pid)
        busy.pgconn.send_query(b"DO $$ BEGIN LOOP END LOOP; END $$")
        until(lambda: backend.status() == psutil.STATUS_RUNNING)
        victims = {"postmaster": [old], "watcher": [old.parent()], "both": [old.parent(), old], "sockets": []}
        for victim in victims[lost]:
            victim.kill()
        until(lambda: all(map(ended, victims[lost])))
        if lost == "sockets":
            shutil.rmtree(sockets(conninfo))
        assert server.start(create=False) == conninfo
        busy.close()
    assert sql(conninfo, "TABLE kept") == 43
    assert ended(old) and ended(backend)


def test_a_process_id_reused_after_a_reboot_is_no_obstacle(server):
    conninfo = server.start()
    cluster = Cluster(server.folder)
    rest = (cluster.data / "postmaster.pid").read_text().partition("\n")[2]
    server.stop()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        sockets(conninfo).mkdir(mode=0o700)
        for stale in (cluster.data / "postmaster.pid", sockets(conninfo) / ".s.PGSQL.5432.lock"):
            stale.write_text(f"{bystander.pid}\n{rest}")
        cluster.address.write_text(conninfo)
        assert sql(server.start(), "TABLE kept") == 42
        assert bystander.poll() is None


@pytest.mark.slow
def test_deleting_the_folder_stops_the_server_and_a_new_one_can_take_its_place(server):
    conninfo = server.start()
    old = postmaster(server)
    watcher = old.parent()
    shutil.rmtree(server.folder)
    with pytest.raises(DatabaseDown, match="moved, deleted or replaced"):
        server.start()
    assert not server.folder.exists()
    server.close()
    assert sql(server.start(), "SELECT to_regclass('kept')") is None
    until(lambda: ended(old) and ended(watcher))
    assert not sockets(conninfo).exists()


def test_a_moved_folder_keeps_its_data_and_leaves_nothing_behind(server, place):
    conninfo = server.start()
    sql(conninfo, "UPDATE kept SET answer = 43")
    moved = place("moved")
    server.folder.rename(moved.folder)
    assert sql(moved.start(), "TABLE kept") == 43
    assert not sockets(conninfo).exists()
    assert os.listdir(place.top) == ["moved"]


def test_a_copy_of_a_running_database_gets_its_own_server(server, place):
    conninfo = server.start()
    copy = place("copy")
    shutil.copytree(server.folder, copy.folder)
    sql(copy.start(), "UPDATE kept SET answer = 43")
    copy.stop()
    assert sql(conninfo, "TABLE kept") == 42


def test_the_log_is_bounded_and_quotes_no_failed_statement(server):
    conninfo = server.start()
    sql(conninfo, "DO $$ BEGIN FOR i IN 1..300 LOOP RAISE LOG '%', repeat('x', 10000); END LOOP; END $$")
    with pytest.raises(psycopg.DataError, match="secret"):
        sql(conninfo, "SELECT 'secret'::int")
    with pytest.raises(psycopg.OperationalError):
        sql(conninfo, "SELECT 'secret', pg_terminate_backend(pg_backend_pid())")
    server.stop()
    log = Cluster(server.folder).log.read_text()
    assert len(log) <= LOG_LIMIT
    assert "database system is shut down" in log
    assert "secret" not in log


@as_root
def test_a_socket_folder_made_by_another_user_is_passed_over(server):
    taken = Path(Cluster(server.folder).socket_prefix() + "0")
    taken.mkdir(mode=0o700)
    try:
        os.chown(taken, 1234, 1234)
        assert sql(server.start(), "TABLE kept") == 42
        assert os.listdir(taken) == []
    finally:
        taken.rmdir()


@pytest.mark.slow
@as_root
def test_root_drops_to_nobody_where_a_namespace_will_not_do_and_can_go_back(place):
    os.chown(place.top, 1234, 1234)  # Out of reach from inside a user namespace.
    server = place()
    sql(server.start(), "CREATE TABLE kept AS SELECT 42")
    assert postmaster(server).uids().real == pwd.getpwnam("nobody").pw_uid
    assert place.top.stat().st_mode & 0o777 == 0o700
    server.stop()
    os.chown(place.top, 0, 0)
    assert sql(server.start(), "TABLE kept") == 42


@pytest.mark.slow
@as_root
def test_an_ordinary_user_has_a_server_that_is_closed_to_others(place):
    user = pwd.getpwnam("nobody")
    options = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": [], "cwd": "/"}
    # The checkout and this interpreter may lie in root's home, so the user gets a copy of the package.
    shutil.copytree(Path(__file__).parents[2] / "threadkeep", place.top / "threadkeep")
    server = place()
    options["env"] = {"PYTHONPATH": f"{place.top}:{server.bin.parents[2]}"}
    os.chown(place.top, user.pw_uid, user.pw_gid)
    for python in (sys.executable, "/usr/bin/python3"):
        with suppress(OSError, subprocess.CalledProcessError):
            trial = f"import os, tomllib; os.stat({str(server.bin)!r})"
            subprocess.run([python, "-c", trial], check=True, capture_output=True, **options)
            break
    else:
        pytest.skip("No Python and Postgres here can be run by an ordinary user.")

    conninfo = program(server, python=python, **options).communicate()[0]
    psql = [server.bin / "psql", "-XAtc", "SELECT 42", conninfo]
    assert subprocess.check_output(psql, **options) == b"42\n"
    place.top.chmod(0o755)
    stranger = subprocess.run(psql, capture_output=True, **{**options, "user": 1234})
    assert b"Permission denied" in stranger.stderr
    with pytest.raises(UsageError, match="belongs to another user"):
        server.start()
