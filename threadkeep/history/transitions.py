"""A thread's transitions and its turns, a page at a time."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import datetime
from itertools import islice, pairwise
from operator import attrgetter
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.constants import START

from threadkeep._compat.langgraph import TASKS, nodes_run
from threadkeep.database.filters import Paging, checked_count, paging
from threadkeep.engine.program import SILENT
from threadkeep.history.bookmarks import Link
from threadkeep.history.plain import as_json, changes
from threadkeep.history.results import At, Patch, Transition, Trigger, Turn
from threadkeep.history.trail import Stored, Trail
from threadkeep.tables import run_rows

_NOTHING = Stored("", {"versions_seen": {}}, {}, {}, {})
# How many checkpoints are held in memory at once, each with its own list of the messages.
_BATCH = 250
_STEP = attrgetter("step")


async def transitions(trail: Trail, user: str | None, page: Paging) -> list[Transition]:
    after, limit, newest_first = paging(page, "step")
    checked_count("after", after)

    def on_page(links: Sequence[Link]) -> list[int]:
        if newest_first:
            end = len(links) if after is None else bisect_left(links, after, key=_STEP)
            places = range(end - 1, -1, -1)
        else:
            places = range(0 if after is None else bisect_right(links, after, key=_STEP), len(links))
        return sorted(islice((at for at in places if not links[at].input), limit))

    def has_one_before(links: Sequence[Link]) -> bool:
        return any(not link.input for link in links[: min(on_page(links), default=0)])

    shown = on_page(links := await trail.links(has_one_before))
    found: list[Transition] = []
    for done in range(0, len(shown), _BATCH):
        batch = shown[done : done + _BATCH]
        found += await _from_to(trail, user, links, batch[0], batch[-1])
    return found[::-1] if newest_first else found


async def diff(trail: Trail, start: At, end: At | None) -> Patch:
    ids = [await trail.find(at) or "" for at in (start, end)]
    tail, lacking = await trail.tail(min(ids), max(ids))
    old, new = [(await tail.walk([id]))[0].values if id else {} for id in ids]
    return _patch(old, new, lacking)


def _patch(old: dict[str, Any], new: dict[str, Any], lacking: int) -> Patch:
    """Both transcripts lack so many messages at the start. If any, they differ only in whole messages at the end."""
    patch = list(changes(old, new))
    for operation in patch if lacking else ():
        field, _, place = operation["path"].rpartition("/")
        if field == "/messages":
            operation["path"] = f"{field}/{int(place) + lacking}"
    return patch


async def _from_to(
    trail: Trail, user: str | None, links: Sequence[Link], first: int, last: int
) -> list[Transition]:
    # It starts from the transition before, which may be behind an input's checkpoint.
    start = next((at for at in range(first - 1, -1, -1) if not links[at].input), 0)
    links, first_step = links[start : last + 1], links[first].step
    tail, lacking = await trail.tail(links[0].id, links[-1].id)
    walked = await tail.walk([link.id for link in links])
    runs = list({stored.metadata["run_id"] for stored in walked if "run_step" in stored.metadata})
    calls, people = await _behind(trail, runs)
    query = "SELECT id, options ->> 'by' AS by FROM threadkeep_runs WHERE id = ANY(%(runs)s::uuid[])"
    senders = {row["id"]: row["by"] for row in await trail.rows(query, runs=runs)}
    found: list[Transition] = []
    values: dict[str, Any] = {}
    for link, (before, stored) in zip(links, pairwise([_NOTHING, *walked]), strict=True):
        if link.input:
            continue
        if link.step >= first_step:
            ours = "run_step" in stored.metadata
            sender = senders.get(stored.metadata["run_id"]) if ours else None
            found.append(
                Transition(
                    step=link.step,
                    checkpoint_id=link.id,
                    run_id=stored.metadata["run_id"] if ours else None,
                    run_step=stored.metadata.get("run_step"),
                    time=_time(stored),
                    trigger=_trigger(before, stored, sender or user, calls, people),
                    patch=_patch(values, stored.values, lacking),
                )
            )
        values = stored.values
    return found


def _trigger(
    before: Stored, stored: Stored, sender: str | None, calls: dict[Any, Any], people: list[dict[str, Any]]
) -> Trigger:
    metadata = stored.metadata
    if metadata.get("pruned"):
        return Trigger(kind="prune")
    if metadata.get("source") != "loop":
        by = (metadata["author"],) if metadata.get("author") else ()
        if metadata.get("source") == "fork":
            return Trigger(kind="fork", by=by)
        return Trigger(kind="system" if "run_step" in metadata and not by else "edit", by=by)
    nodes = metadata["nodes"] if "nodes" in metadata else _nodes(before, stored)
    if nodes == [START]:
        return Trigger(kind="input", by=(sender,) if sender else ())
    made = calls.get((metadata.get("run_id"), metadata.get("run_step")), {})
    deciders = [
        name
        for request in people
        if request["call_id"] in made
        or (not request["call_id"] and before.id and _time(before) < request["decided_at"] <= _time(stored))
        for name in request["names"]
    ]
    return Trigger(kind="node", nodes=tuple(nodes), calls=made, by=tuple(dict.fromkeys(deciders)))


def _nodes(before: Stored, stored: Stored) -> list[str]:
    """The nodes of a step that the stock saver wrote."""
    nodes = nodes_run(stored.checkpoint["versions_seen"], before.checkpoint["versions_seen"])
    return list(dict.fromkeys([*nodes, *(send.node for send in before.channels.get(TASKS, ()))]))


def _time(stored: Stored) -> datetime:
    return datetime.fromisoformat(stored.checkpoint["ts"])


async def _behind(trail: Trail, runs: list[str]) -> tuple[dict[Any, Any], list[dict[str, Any]]]:
    """The calls of these runs, by run and step, and their decisions, each with the `names` behind it."""
    rest = "WHERE thread_id = %(thread_id)s AND run_id = ANY(%(runs)s::uuid[])"
    calls: dict[Any, dict[str, str]] = {}
    for call in await trail.rows(
        f"SELECT id, run_id, step, tool FROM threadkeep_calls {rest} AND undoes IS NULL ORDER BY seq",
        runs=runs,
    ):
        calls.setdefault((call["run_id"], call["step"]), {})[call["id"]] = call["tool"]
    decisions = await trail.rows(
        f"""
        SELECT call_id, decided_by, decided_at, CASE status WHEN 'approved' THEN votes END AS votes
        FROM threadkeep_requests {rest} AND decided_by IS NOT NULL ORDER BY seq
        """,
        runs=runs,
    )
    for row in decisions:
        row["names"] = [
            *(vote["by"] for vote in trail.view.codec.load(row["votes"]) or ()),
            row["decided_by"],
        ]
    return calls, decisions


async def turns(trail: Trail, page: Paging) -> list[Turn]:
    runs = await run_rows.search(trail.view, thread_id=trail.thread_id, **page)
    inputs = {
        row["id"]: said(trail.serde, row["input_type"], row["input"])
        for row in await trail.rows(
            "SELECT id, input_type, input FROM threadkeep_runs WHERE id = ANY(%(ids)s::uuid[])",
            ids=[run.id for run in runs],
        )
    }
    replies = await _replies(trail, {run.checkpoint_id for run in runs if run.status == "succeeded"})
    return [
        Turn(
            run_id=run.id,
            seq=run.seq,
            status=run.status,
            by=run.sent_by or run.user,
            input=inputs[run.id],
            reply=replies.get(run.checkpoint_id) if run.status == "succeeded" else None,
            steps=run.steps,
            started_at=run.created_at,
            ended_at=run.ended_at,
        )
        for run in runs
    ]


def said(serde: Any, kind: str, stored: bytes) -> Any:
    """A run's input: its text, if it is just one message, and otherwise all of it as JSON."""
    match input := serde.loads_typed((kind, stored)):
        case {"messages": [BaseMessage(content=str(text))], **rest} if not rest:
            return text
    return as_json(input)


async def _replies(trail: Trail, ends: set[str | None]) -> dict[str | None, str]:
    """The model's last words at each of these checkpoints."""
    oldest = min(filter(None, ends), default="g")
    links = await trail.links(lambda newest: newest[0].id <= oldest)
    places = [at for at, link in enumerate(links) if link.id in ends]
    replies: dict[str | None, str] = {}
    while places:
        near = [at for at in places if at < places[0] + _BATCH]
        places = places[len(near) :]
        ids = [link.id for link in links[near[0] : near[-1] + 1]]
        tail, _ = await trail.tail(ids[0], ids[-1])
        for stored in await tail.walk(ids):
            match stored.values.get("messages"):
                case [*_, AIMessage() as reply] if stored.id in ends and SILENT not in stored.metadata:
                    replies[stored.id] = str(reply.text)
    return replies
