"""The embedded server never runs its pgvector, which needs AVX-512 or SVE, and keeps the vectors that it stored."""

import platform
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

import psycopg
import pytest

from tests.database.stored.write import ARCHIVE, SIZES, TEXTS, opened
from threadkeep.database.embedded import EmbeddedError, EmbeddedServer
from threadkeep.database.embedded.cluster import Cluster, binaries

OLDEST_CPU = {"x86_64": "qemu64,-sse3,-cx16,-lahf-lm", "aarch64": "cortex-a53"}


@pytest.fixture(params=["this CPU", pytest.param("the oldest CPU", marks=pytest.mark.slow)])
def cpu(request, tmp_path, monkeypatch):
    """For the oldest, every program of Postgres runs in an emulator, where a newer instruction kills it."""
    if request.param == "this CPU":
        return
    if not (qemu := shutil.which(f"qemu-{platform.machine()}")):
        pytest.skip("It needs qemu-user.")
    (folder := tmp_path / "bin").mkdir()
    for program in binaries().iterdir():
        command = shlex.join([qemu, "-cpu", OLDEST_CPU[platform.machine()], str(program)])
        (folder / program.name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / program.name).chmod(0o755)
    monkeypatch.setattr("threadkeep.database.embedded.server.binaries", lambda: folder)


@pytest.fixture
def server(tmp_path):
    yield (server := EmbeddedServer(tmp_path / "db"))
    server.stop()
    shutil.rmtree(server.folder)


@pytest.fixture
def old(server):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(server.folder.parent, filter="data")
    return server


def sql(conninfo, statement):
    with psycopg.connect(conninfo, autocommit=True) as conn:
        cursor = conn.execute(statement)
        return cursor.fetchall() if cursor.description else None


def assert_vectors_are_as_stored(conninfo):
    for schema in SIZES:
        held = sql(conninfo, f"SELECT key, embedding::real[] FROM {schema}.store_vectors ORDER BY key")
        assert held == sql(
            conninfo, f"SELECT key, embedding FROM expected WHERE schema = '{schema}' ORDER BY key"
        )
        assert len(held) >= 2 * len(TEXTS)


def assert_finds_by_meaning(app):
    assert app.memory.recall("drink", user="kim")[0].text == "Likes tea"
    assert app.memory.recall("pet", user="kim")[0].text == "Has a dog"
    best, *others = app.run("notes", {"put": [], "query": "pet"}).state["found"]
    assert best == ["Has a dog", pytest.approx(1, abs=1e-5)]
    assert [score < 0.9 for _, score in others] == [True, True]


@pytest.mark.slow
def test_a_new_folder_finds_by_meaning_and_offers_no_pgvector(cpu, server):
    with opened(conninfo := server.start(), "public") as app:
        app.memory.remember_many(TEXTS, user="kim")
        app.run("notes", {"put": TEXTS, "query": "drink"})
        assert_finds_by_meaning(app)
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="not available"):
        sql(conninfo, "CREATE EXTENSION vector")


@pytest.mark.slow
def test_a_folder_of_the_first_release_keeps_its_vectors(cpu, old):
    assert_vectors_are_as_stored(conninfo := old.start(create=False))
    sql(conninfo, "ANALYZE")
    assert b"EXTENSION" not in subprocess.check_output([old.bin / "pg_dump", conninfo])
    with opened(conninfo, "public", embedded := []) as app:
        assert_finds_by_meaning(app)
        assert not any(text in asked for text in TEXTS for asked in embedded)
        assert app.threads.state("t")["found"][0][0] == "Likes tea"
        app.memory.forget(app.memory.recall("drink", user="kim")[0].id)
        app.memory.remember("Prefers green tea", user="kim")
        assert app.memory.recall("drink", user="kim")[0].text == "Prefers green tea"


@pytest.mark.slow
def test_a_conversion_that_fails_changes_nothing_and_is_tried_again(old):
    settings = Cluster(old.folder).data / "postgresql.auto.conf"
    settings.write_text("default_transaction_read_only = on\n")
    with pytest.raises(EmbeddedError, match=r"(?s)unchanged.*read-only"):
        old.start()
    settings.write_text("")
    assert_vectors_are_as_stored(old.start())


@pytest.mark.slow
def test_the_users_own_use_of_pgvector_is_left_alone(old, tmp_path):
    """Views stand for any such use, since making one runs none of pgvector's code."""
    skipping = tmp_path / "bin"
    skipping.mkdir()
    (skipping / "postgres").symlink_to(binaries() / "postgres")
    (skipping / "psql").symlink_to(Path(shutil.which("true")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("threadkeep.database.embedded.server.binaries", lambda: skipping)
        sql(old.start(), "CREATE VIEW mine AS SELECT embedding FROM wide.store_vectors")
        old.stop()
    kinds = """
        SELECT table_schema, udt_name FROM information_schema.columns
        WHERE (table_name, column_name) = ('store_vectors', 'embedding')
    """
    assert dict(sql(old.start(), kinds)) == {"public": "_float4", "narrow": "_float4", "wide": "vector"}
