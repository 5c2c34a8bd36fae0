"""The write path: checkpoints and task writes as rows of LangGraph's own tables."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, ChannelVersions, Checkpoint
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.constants import START
from psycopg.types.json import Jsonb

from threadkeep._compat.langgraph import INTERRUPT, TRIGGER, DeltaSnapshot
from threadkeep.database.pool import Transaction
from threadkeep.tables.batch import Row, Rows, Write

CHECKPOINTS = Write(
    "checkpoint",
    """
    INSERT INTO checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
    SELECT thread_id, ns, id, parent, body, metadata
    FROM fence, jsonb_to_recordset(%(checkpoint)s) r (ns text, id text, parent text, body jsonb, metadata jsonb)
    ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id)
    DO UPDATE SET checkpoint = excluded.checkpoint, metadata = excluded.metadata
    """,
)
BLOBS = Write(
    "blobs",
    """
    INSERT INTO checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob)
    SELECT thread_id, ns, channel, version, type, substr(%(data)b, at, size)
    FROM fence, jsonb_to_recordset(%(blobs)s) r (ns text, channel text, version text, type text, at int, size int)
    ON CONFLICT DO NOTHING
    """,
)
# A task's results are written once. Its interrupts, answers and errors, at negative places, are replaced.
WRITES = Write(
    "writes",
    """
    INSERT INTO checkpoint_writes
        (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob)
    SELECT thread_id, ns, id, task, path, idx, channel, type, substr(%(data)b, at, size)
    FROM fence, jsonb_to_recordset(%(writes)s)
        r (ns text, id text, task text, path text, idx int, channel text, type text, at int, size int)
    ON CONFLICT (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
    DO UPDATE SET channel = excluded.channel, type = excluded.type, blob = excluded.blob WHERE excluded.idx < 0
    """,
    soon=True,
)
DROP_WRITES = Write(
    "refused",
    """
    DELETE FROM checkpoint_writes w USING fence, jsonb_to_record(%(refused)s::jsonb -> 0) r (ns text, id text)
    WHERE (w.thread_id, w.checkpoint_ns, w.checkpoint_id) = (%(thread_id)s, r.ns, r.id) AND w.idx >= 0
    """,
)
# Delete the checkpoints of subgraphs that have finished.
DROP_SUBGRAPH = [
    Write(
        f"forget_{table}",
        f"""
        DELETE FROM {table} t USING fence
        WHERE t.thread_id = %(thread_id)s
        AND t.checkpoint_ns = ANY (ARRAY(SELECT ns FROM jsonb_to_recordset(%(forget_{table})s) r (ns text)))
        """,
    )
    for table in ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
]


# A channel's writes from the checkpoint `since`, or from the start if that is '', up to another, in order. There is a
# row only if they are all that leads there: the thread did not branch, and did not store the channel whole.
# Otherwise the stock saver walks the parents. A version starts with a counter of fixed width.
PLAIN_HISTORY = """
WITH past AS MATERIALIZED (
    SELECT checkpoint_id AS id, checkpoint -> 'channel_values' ? %(channel)s AS stored,
        checkpoint_id <> %(since)s
            AND parent_checkpoint_id IS DISTINCT FROM lag(checkpoint_id) OVER (ORDER BY checkpoint_id) AS branched
    FROM checkpoints
    WHERE thread_id = %(thread_id)s AND checkpoint_ns = %(ns)s AND checkpoint_id BETWEEN %(since)s AND %(id)s)
SELECT ARRAY(
    SELECT ARRAY[convert_to(task_id, 'UTF8'), convert_to(type, 'UTF8'), blob] FROM checkpoint_writes
    WHERE thread_id = %(thread_id)s AND checkpoint_ns = %(ns)s AND channel = %(channel)s
        AND checkpoint_id >= %(since)s AND checkpoint_id < %(id)s AND (checkpoint_id IN (SELECT id FROM past)) IS TRUE
    ORDER BY checkpoint_id COLLATE "C", task_path COLLATE "C", task_id COLLATE "C", idx) AS writes
WHERE NOT EXISTS (
        SELECT FROM checkpoint_blobs
        WHERE thread_id = %(thread_id)s AND checkpoint_ns = %(ns)s AND channel = %(channel)s AND version >= coalesce((
            SELECT split_part(checkpoint -> 'channel_versions' ->> %(channel)s, '.', 1) FROM checkpoints
            WHERE thread_id = %(thread_id)s AND checkpoint_ns = %(ns)s AND checkpoint_id = %(since)s), ''))
    AND (SELECT max(id) = %(id)s AND %(since)s IN ('', min(id)) AND NOT bool_or(stored OR branched) FROM past)
"""


def is_inline(value: Any) -> bool:
    """Whether a channel's value goes in the checkpoint's JSON, rather than in a blob."""
    return value is None or isinstance(value, str | int | float)


def checkpoint_rows(
    serde: SerializerProtocol,
    place: Mapping[str, Any],
    checkpoint: Checkpoint,
    metadata: Mapping[str, Any],
    new_versions: ChannelVersions,
) -> Rows:
    """The rows for a checkpoint that follows the one that `place`, a config's "configurable", names."""
    ns = place["checkpoint_ns"]
    inline: dict[str, Any] = {}
    blobs: dict[Hashable, Row] = {}
    for channel, value in checkpoint["channel_values"].items():
        if is_inline(value):
            inline[channel] = value
            continue
        if isinstance(value, DeltaSnapshot):
            inline[channel] = True
        if channel in new_versions:
            kind, blob = serde.dumps_typed(value)
            version = new_versions[channel]
            blobs[ns, channel, version] = {
                "ns": ns,
                "channel": channel,
                "version": version,
                "type": kind,
                "blob": blob,
            }
    row = {
        "ns": ns,
        "id": checkpoint["id"],
        "parent": place.get("checkpoint_id"),
        "body": {**checkpoint, "channel_values": inline},
        "metadata": metadata,
    }
    return {CHECKPOINTS: {(ns, checkpoint["id"]): row}, BLOBS: blobs}


def live_versions(checkpoint: Checkpoint) -> dict[str, Any]:
    """A checkpoint's version maps, without what no later step can need. They are most of its size.

    A trigger that earlier steps have used up is the same as one that never fired. Those of the latest step
    stay, since `update_state` tells from them which node ran. What interrupts have seen is set on each resume.
    """
    versions, values = checkpoint["channel_versions"], checkpoint["channel_values"]
    latest = max(versions.values(), default=None)
    live = {
        channel: version
        for channel, version in versions.items()
        if version == latest or channel in values or not channel.startswith((START, TRIGGER))
    }
    spent = versions.keys() - live.keys()
    seen = {
        node: kept
        for node, triggers in checkpoint["versions_seen"].items()
        if node != INTERRUPT and (kept := {k: v for k, v in triggers.items() if k not in spent})
    }
    return {"channel_versions": live, "versions_seen": seen}


def write_rows(
    serde: SerializerProtocol,
    place: Mapping[str, Any],
    writes: Sequence[tuple[str, Any]],
    task: str,
    path: str,
) -> Iterator[tuple[Hashable, Row]]:
    """The key and the row of each of one task's writes."""
    ns, checkpoint_id = place["checkpoint_ns"], place["checkpoint_id"]
    for position, (channel, value) in enumerate(writes):
        idx = WRITES_IDX_MAP.get(channel, position)
        kind, blob = serde.dumps_typed(value)
        row = {"ns": ns, "id": checkpoint_id, "task": task, "path": path, "idx": idx, "channel": channel}
        yield (ns, checkpoint_id, task, idx), row | {"type": kind, "blob": blob}


IN_THREAD = "thread_id = %(thread_id)s AND checkpoint_ns = ''"
# Every checkpoint of a fork's past, and of the subgraphs that keep their state between calls.
_PAST = """thread_id = %(origin)s AND (checkpoint_ns = '' AND checkpoint_id = ANY(%(ids)s)
    OR checkpoint_ns <> '' AND strpos(checkpoint_ns, ':') = 0 AND checkpoint_id < %(at)s)"""
_COPY = f"""
WITH past AS (
    INSERT INTO checkpoints (thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata)
    SELECT %(id)s, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata FROM checkpoints
    WHERE {_PAST} RETURNING checkpoint_ns, checkpoint -> 'channel_versions' AS versions
), blobs AS (
    INSERT INTO checkpoint_blobs (thread_id, checkpoint_ns, channel, version, type, blob)
    SELECT %(id)s, b.* FROM (SELECT DISTINCT checkpoint_ns AS ns, key, value FROM past, jsonb_each_text(versions)) v,
    LATERAL (SELECT checkpoint_ns, channel, version, type, blob FROM checkpoint_blobs
        WHERE (thread_id, checkpoint_ns, channel, version) = (%(origin)s, ns, key, value) LIMIT 1) b
), writes AS (
    INSERT INTO checkpoint_writes
        (thread_id, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob)
    SELECT %(id)s, checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, type, blob FROM checkpoint_writes
    WHERE {_PAST} AND checkpoint_id <> %(at)s AND idx >= 0
)
SELECT count(*) AS copied FROM past WHERE checkpoint_ns = ''
"""
_DELETE = [
    # The calls of subgraphs that ended before the cut. Their namespaces hold a task's id.
    """
    WITH calls AS (
        SELECT array_agg(checkpoint_ns) AS ended FROM (
            SELECT checkpoint_ns FROM checkpoints WHERE thread_id = %(thread_id)s AND strpos(checkpoint_ns, ':') > 0
            GROUP BY 1 HAVING max(checkpoint_id) < %(cut)s) n
    ), blobs AS (
        DELETE FROM checkpoint_blobs USING calls WHERE thread_id = %(thread_id)s AND checkpoint_ns = ANY(ended)
    ), writes AS (
        DELETE FROM checkpoint_writes USING calls WHERE thread_id = %(thread_id)s AND checkpoint_ns = ANY(ended))
    DELETE FROM checkpoints USING calls WHERE thread_id = %(thread_id)s AND checkpoint_ns = ANY(ended) RETURNING 1
    """,
    f"""
    WITH writes AS (DELETE FROM checkpoint_writes WHERE {IN_THREAD} AND checkpoint_id = ANY(%(ids)s))
    DELETE FROM checkpoints WHERE {IN_THREAD} AND checkpoint_id = ANY(%(ids)s) RETURNING 1
    """,
    # One object to look each blob up in: a join can be planned as a loop on a thread that seems small.
    f"""
    DELETE FROM checkpoint_blobs WHERE {IN_THREAD} AND NOT (
        SELECT coalesce(jsonb_object_agg(value || ' ' || key, true), '{{}}')
        FROM checkpoints, jsonb_each_text(checkpoint -> 'channel_versions') WHERE {IN_THREAD}
    ) ? (version || ' ' || channel)
    """,
]


async def copy(tx: Transaction, origin: str, thread_id: str, ids: list[str]) -> int:
    """Give a new thread these checkpoints of another. Returns how many of them there still were."""
    [row] = await tx.rows(
        _COPY, {"origin": origin, "id": thread_id, "ids": ids, "at": ids[-1]}, prepare=False
    )
    return int(row["copied"])


async def stamp(tx: Transaction, thread_id: str, id: str, metadata: dict[str, Any]) -> None:
    await tx.rows(
        f"UPDATE checkpoints SET metadata = metadata || %(metadata)s WHERE {IN_THREAD} AND checkpoint_id = %(id)s",
        {"thread_id": thread_id, "id": id, "metadata": Jsonb(metadata)},
    )


async def drop_writes_since(tx: Transaction, thread_id: str, id: str, task: str, channel: str) -> None:
    await tx.rows(
        """
        DELETE FROM checkpoint_writes
        WHERE thread_id = %(thread_id)s AND checkpoint_id >= %(id)s AND task_id = %(task)s AND channel = %(channel)s
        """,
        {"thread_id": thread_id, "id": id, "task": task, "channel": channel},
    )


async def make_first(tx: Transaction, thread_id: str, id: str, marks: dict[str, bool]) -> bool:
    """Cut a checkpoint from its parent, if it is still there. `marks` are the channels that get a whole value."""
    params = {"thread_id": thread_id, "id": id, "marks": Jsonb(marks)}
    found = await tx.rows(
        f"""
        UPDATE checkpoints SET parent_checkpoint_id = NULL, metadata = metadata || '{{"pruned": true}}',
            checkpoint = jsonb_set(checkpoint, '{{channel_values}}',
                coalesce(checkpoint -> 'channel_values', '{{}}') || %(marks)s)
        WHERE {IN_THREAD} AND checkpoint_id = %(id)s RETURNING 1
        """,
        params,
    )
    if found:
        await tx.rows(f"DELETE FROM checkpoint_blobs WHERE {IN_THREAD} AND type = 'empty'", params)
    return bool(found)


async def delete_before(tx: Transaction, thread_id: str, cut: str, ids: list[str]) -> int:
    """Delete these checkpoints, and whatever else nothing from `cut` on needs. Returns how many checkpoints went."""
    params = {"thread_id": thread_id, "cut": cut, "ids": ids}
    return sum([len(await tx.rows(query, params, prepare=False)) for query in _DELETE])
