"""What the workers' tests run in child processes, which must be able to import it."""

import asyncio
import ctypes
import os
import threading
from contextlib import suppress

from tests.support import replies, until
from threadkeep import NOT_APPLIED, App, tool
from threadkeep.graphs import agent
from threadkeep.testing import calls


def shop(folder):
    """Pays, which waits for the file "go", and then ships. Each effect is logged with its process."""

    def log(name):
        with open(folder / "effects", "a") as file:
            file.write(f"{name} {os.getpid()}\n")

    @tool
    def pay() -> str:
        log("pay")
        until((folder / "go").exists, 60)
        return "paid"

    @tool
    def ship() -> str:
        log("ship")
        return "shipped"

    pay.reconcile(lambda call: "paid")
    return agent(replies(calls("pay"), calls("ship")), tools=[pay, ship])


def effects(folder):
    """Each effect, and whether this process made it."""
    lines = (folder / "effects").read_text().splitlines() if (folder / "effects").exists() else []
    return [(name, int(pid) == os.getpid()) for name, pid in map(str.split, lines)]


def run_inline(folder, database):
    App({"g": shop(folder)}, database, lease=3600).run("g", "go", thread_id="t")


def till(folder):
    """Pays once, and can look that up."""

    @tool(settle=0)
    def pay() -> str:
        (folder / "effects").write_text(f"pay {os.getpid()}\n")
        return "paid"

    pay.reconcile(lambda call: "paid" if effects(folder) else NOT_APPLIED)
    return agent(replies(calls("pay")), tools=[pay])


def run_till(folder, database):
    App({"g": till(folder)}, database, lease=0.5).run("g", "go", thread_id="t")


def work_in(namespace, folder, database):
    enter(namespace)
    with App({"g": shop(folder)}, database, lease=1) as app, app.worker(concurrency=1):
        threading.Event().wait()


def relay_in(namespace, folder, host, socket):
    """Gives Postgres, which listens only on a socket file, an address in the namespace."""

    async def pump(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def join(reader, writer):
        theirs, to_them = await asyncio.open_unix_connection(socket)
        await asyncio.gather(pump(reader, to_them), pump(theirs, writer))

    async def serve():
        server = await asyncio.start_server(join, host, 5432)
        (folder / "listening").touch()
        await server.serve_forever()

    enter(namespace)
    asyncio.run(serve())


def enter(namespace):
    with open(f"/run/netns/{namespace}") as file:
        assert ctypes.CDLL(None).setns(file.fileno(), 0) == 0
