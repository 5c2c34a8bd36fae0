"""A database in which everything has a size that follows one number, and the things in it that entries name."""

import json
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx
import psycopg
from langgraph.types import interrupt

from benchmarks.measure import Bench, require
from benchmarks.server import WORDS
from tests.server.serving import Served
from tests.support import until
from threadkeep import App, Call, OutcomeUnknown, RunFailed, Schedule, delegate, tool
from threadkeep.access import tokens
from threadkeep.database.ids import new_id
from threadkeep.graphs import agent
from threadkeep.maintenance.erasure import TABLES
from threadkeep.models import Summarize
from threadkeep.nodes import wait_for
from threadkeep.testing import FunctionModel, calls, together
from threadkeep.workers.schedules import Clock


@tool
async def book(n: int) -> str:
    """Book a seat."""
    return WORDS


@book.compensate
async def unbook(call: Call) -> str:
    return "released"


@tool(approval=True)
async def refund(n: int) -> str:
    """Refund an order."""
    return "refunded"


@tool
async def wire(n: int) -> str:
    """Send money, and lose the answer."""
    raise OutcomeUnknown("The line dropped.")


@tool(effect="read")
async def ask(n: int) -> str:
    """Ask a person."""
    return str(interrupt("Which one?"))


@tool(effect="read")
async def listen(key: str) -> Any:
    """Wait for a signal."""
    return wait_for("news", key=key)


def _reply(messages: list[Any]) -> Any:
    """The user's message "TOOL N" has the tool called in N rounds, and "children N TASK" delegates N times at once."""
    rounds = next(back for back, message in enumerate(reversed(messages)) if message.type == "human")
    match messages[-1 - rounds].text.split(maxsplit=2):
        case ["fail"]:
            raise ValueError("The model broke.")
        case ["children", count, task] if not rounds:
            return together(*(calls("child", task=f"{task} {n}") for n in range(int(count))))
        case ["listen", key] if not rounds:
            return calls("listen", key=key)
        case ["book" | "refund" | "wire" | "ask" as name, count, *_] if rounds < 2 * int(count):
            return calls(name, n=len(messages))
    return WORDS


_MODEL = FunctionModel(_reply)
GRAPHS = {
    name: agent(_MODEL, tools=[book, refund, wire, ask, listen, *more], summarize=Summarize(tokens=10**9))
    for name, more in (("g", [delegate("child")]), ("child", []))
}
_COLUMNS = """
SELECT column_name, data_type FROM information_schema.columns
WHERE table_schema = current_schema() AND table_name = %s AND is_identity = 'NO' AND is_generated = 'NEVER'
"""


class World:
    """For `turns` = 2,000, it has:

    - "long", a thread of 2,000 turns, 700 of them with a call, 100 with a decision and 100 with a child;
    - "medium", of 100 turns, and "deep", of one run with 200 calls;
    - 20,000 short threads, half of them of the user "many", and 200 more that wait or have failed;
    - 10,000 memories of "many", and one each of 200 others.

    The user "few" has the same in any world, and it is the oldest: the worst case for a listing of the newest.
    A property makes a new thing each time, for an entry to use up.
    """

    def __init__(self, bench: Bench, turns: int, folder: Path, closing: ExitStack) -> None:
        self._bench, self.turns, self._folder, self._closing = bench, turns, folder, closing
        self.url = url = self.empty
        self.app = app = closing.enter_context(
            App(GRAPHS, url, schedules={"tick": Schedule("* * * * *", "g", WORDS)})
        )
        self._conn = closing.enter_context(psycopg.connect(url, autocommit=True))
        self.long, self.graph, self.script, self._working = "long", "g", "main.js", ("", 0)
        self.topic = "news"
        app.memory.forget(app.memory.remember_many(["likes tea", "likes jazz"], user="few")[0].id)
        app.memory.remember("likes to be asked", user="many", kind="procedural")
        app.memory.remember_many(self._facts(5 * turns), user="many")
        for user in range(turns // 10):
            app.memory.remember("likes rain", user=f"u{user}")
        app.run("child", WORDS, user="few")
        for name, text in (("done", "refund 1"), ("failed", "fail"), ("waits", "ask 1")):
            self._turn(name, text, "few")
        for name, count in (("done", 10 * turns), ("failed", turns // 20), ("waits", turns // 20)):
            self._copy(name, [f"{name}-{n}" for n in range(count)])
        self._conn.execute("UPDATE threadkeep_threads SET metadata = '{\"team\": 1}' WHERE user_id = 'few'")
        self._analyze()
        for name, count in (("long", turns), ("medium", max(turns // 20, 1))):
            for turn in range(count):
                text = {5: "refund 1", 10: "children 1 hello"}.get(turn % 20, WORDS if turn % 4 else "book 1")
                self._turn(name, text, "ana")
        self.deep_run = self._turn("deep", f"book {turns // 10}", "ana")
        self._analyze()
        [head, *_, earlier] = last = app.threads.history("long", limit=12, newest_first=True)
        self.tool_step = next(step.step for step in last if step.trigger.calls)
        self.step, self.checkpoint, self.middle = head.step, earlier.checkpoint_id, head.step // 2
        self.run = app.threads.get("long").run_id
        self.call = app.calls.list("long", limit=1, newest_first=True)[0].id
        self.request = app.approvals.list("long")[-1].id
        self.memory = app.memory.list(limit=1, newest_first=True)[0].id

    def _analyze(self) -> None:
        tables = self._conn.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        self._conn.execute(f"VACUUM ANALYZE {', '.join(name for [name] in tables)}")

    def _facts(self, count: int) -> list[str]:
        return [f"Order {n} of item{n % 97} went to city{n % 13}, as {new_id()[:8]}." for n in range(count)]

    def _turn(self, thread_id: str, text: str, user: str | None = None) -> str:
        with suppress(RunFailed):
            run = self.app.run("g", text, thread_id=thread_id, user=user)
            if text.startswith("refund"):
                self.app.approvals.approve(self.app.approvals.pending(thread_id)[0].id, by="bo")
                run = self.app.resume(thread_id)
            require(run.output == WORDS or text.startswith("ask"), f"{text!r} ended as {run.status}.")
            return run.id
        require(text == "fail", f"{text!r} failed.")
        return ""

    def _copy(self, source: str, ids: list[str]) -> str:
        """Copy a thread's rows under new ids, which is much quicker than running it again."""
        run_id = "jsonb_build_object('run_id', md5(metadata ->> 'run_id' || copy)::uuid)"
        user = f"CASE hashtext(copy) & 1 WHEN 0 THEN 'many' ELSE 'u' || mod(hashtext(copy), {self.turns}) END"
        for table in (table for table in TABLES if not table.shared):
            changed = {table.key: "copy", "user_id": user}
            if table.name == "checkpoints":
                changed["metadata"] = f"metadata || {run_id}"
            columns = {
                name: changed.get(name, f"md5({name} || copy)::uuid" if kind == "uuid" else name)
                for name, kind in self._conn.execute(_COLUMNS, [table.name])
            }
            self._conn.execute(
                f"INSERT INTO {table.name} ({', '.join(columns)}) SELECT {', '.join(columns.values())} "
                f"FROM {table.name}, unnest(%s::text[]) copy WHERE {table.key} = %s ORDER BY copy, {table.order}",
                [ids, source],
            )
        return ids[0] if ids else ""

    def _waiting(self, text: str) -> str:
        thread = self.app.run("g", text).thread_id
        return self.app.approvals.pending(thread)[0].id

    def _file(self, content: Any) -> str:
        Path(path := self.path).write_text(json.dumps(content), "utf-8")
        return path

    def settle(self) -> None:
        """Let the server's worker finish what an entry left to it."""
        if "served" in vars(self):
            busy = "SELECT 1 FROM threadkeep_runs WHERE status = 'running' OR due_at <= now() AND ended_at IS NULL"
            until(lambda: not self._conn.execute(busy).fetchone())

    def tick(self) -> None:
        self._conn.execute("UPDATE threadkeep_schedules SET seen_at = seen_at - interval '1 hour'")
        engine, timetable = self.app._inner.engine, self.app._inner.worker()._timetable
        self.app._portal.call(Clock(engine.db, engine.programs, timetable, GRAPHS).start_runs)

    @cached_property
    def served(self) -> Served:
        """Its worker would take the runs that methods and commands leave waiting, so routes come last."""
        self.app.recover()
        self._closing.callback((served := Served(GRAPHS, self.url)).stop)
        return served

    @cached_property
    def clients(self) -> dict[str, httpx.Client]:
        return {name: self.served.client(name, role) for name, role in (("ana", "admin"), ("few", "user"))}

    @cached_property
    def lesser(self) -> App:
        """An App on a database of its own, which is small enough to copy in a second or two."""
        app = self._closing.enter_context(App(GRAPHS, self.empty))
        app.memory.remember_many(self.facts, user="many")
        for _ in range(self.turns // 20):
            app.run("g", "book 1")
        return app

    @property
    def empty(self) -> str:
        return self._bench.url_of(self._bench.new_schema())

    @property
    def new(self) -> str:
        return new_id()

    @property
    def path(self) -> str:
        return str(self._folder / new_id())

    @property
    def unread(self) -> str:
        """The long thread, as a process finds it that has not read it yet."""
        self.app._inner.trails.bookmarks.clear()
        return "long"

    @property
    def spare(self) -> str:
        """A copy of the long thread."""
        return self._copy("long", [new_id()])

    @property
    def working(self) -> str:
        """A copy of the long thread to add to. It is replaced before it has grown by a tenth."""
        id, left = self._working
        self._working = (id, left - 1) if left else (self.spare, self.turns // 10)
        return self._working[0]

    @property
    def head(self) -> str | None:
        return self.app.threads.snapshot(self._working[0])["checkpoint_id"]

    @property
    def paused(self) -> str:
        """The working thread, waiting for an approval."""
        return self.app.run("g", "refund 1", thread_id=self.working).thread_id

    @property
    def its_run(self) -> str | None:
        return self.app.threads.get(self._working[0]).run_id

    @property
    def approved(self) -> str:
        """A short thread that is ready to go on."""
        return self.app.approvals.approve(self.approval, by="bo").thread_id

    @property
    def stalled(self) -> None:
        """Leaves one run for `recover`."""
        self.app.recover()
        require(self.approved, "Nothing was approved.")

    @property
    def approval(self) -> str:
        return self._waiting("refund 1")

    @property
    def linked(self) -> str:
        """Gives the client "link" the secret of a link to a new request."""
        secret = self.app.link(self.approval, by="bo", url=self.served.url).partition("#")[2]
        self.clients.setdefault("link", self.served.client(role=None)).headers["x-api-key"] = secret
        return ""

    @property
    def question(self) -> str:
        return self._waiting("ask 1")

    @property
    def doubt(self) -> str:
        return self._waiting("wire 1")

    @property
    def listener(self) -> str:
        """The key of a signal for which a new thread waits."""
        self.app.run("g", f"listen {(key := new_id())}")
        return key

    @property
    def booked(self) -> str:
        """A run with one effect, in the working thread."""
        return self._turn(self.working, "book 1")

    @property
    def booked_many(self) -> str:
        return self._turn(new_id(), f"book {self.turns // 40 or 1}")

    @property
    def children(self) -> str:
        return f"children {self.turns // 40 or 1} hello"

    @property
    def parent(self) -> str:
        """A thread whose many children each wait for a person."""
        return self.app.run("g", self.children.replace("hello", "refund 1")).thread_id

    @property
    def stock(self) -> list[str]:
        """A long thread that only LangGraph's tables know."""
        self._conn.execute("DELETE FROM threadkeep_threads WHERE id = %s", [id := self.spare])
        self._closing.callback(self.app.threads.erase, id)
        return [id]

    @property
    def leaver(self) -> str:
        """A user with many threads and memories."""
        self._copy("done", ids := [new_id() for _ in range(self.turns // 4)])
        query = "UPDATE threadkeep_threads SET user_id = %s WHERE id = ANY(%s)"
        self._conn.execute(query, [user := new_id(), ids])
        self.app.memory.remember_many(self.facts, user=user)
        return user

    @property
    def facts(self) -> list[str]:
        return self._facts(self.turns // 4)

    @property
    def fact(self) -> str:
        return self.app.memory.remember(new_id(), user="many").id

    @property
    def document(self) -> dict[str, Any]:
        """An export of a long thread that is no longer here."""
        if "_document" not in vars(self):
            self._document = self.app.threads.export(self.spare)
        self.app.threads.erase(self._document["thread_id"])
        return self._document

    @property
    def document_file(self) -> str:
        return self._file(self.document)

    @property
    def snapshot_file(self) -> str:
        return self._file(self.app.threads.snapshot("long"))

    @property
    def token_name(self) -> str:
        self.app._portal.call(lambda: tokens.create(self.app._inner.engine.db, "temp", "viewer"))
        return "temp"
