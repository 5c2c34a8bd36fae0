"""What runs on workers have streamed lately, so that a follower in any process can join at any moment."""

from datetime import timedelta
from typing import Any, NamedTuple

from pydantic_core import to_json

from threadkeep.database.pool import Sql
from threadkeep.tables.batch import Row, Write

KEPT_FOR = timedelta(minutes=10)

Place = tuple[int, int]
"""A row's epoch and number."""

# A row can be sent twice, since a run's own statements do not wait for its worker's.
_INSERT = """
    INSERT INTO threadkeep_streams (run_id, epoch, number, moves, step, parts)
    SELECT s.* FROM jsonb_to_recordset(%(streamed)s::jsonb)
        s (run_id uuid, epoch bigint, number int, moves int, step int, parts text)
    WHERE {} ON CONFLICT DO NOTHING
    """
ADD = Write("streamed", _INSERT.format("EXISTS (TABLE fence)"))


class Streamed(NamedTuple):
    """Parts of one step. `moves` is how many statuses its run had had."""

    place: Place
    moves: int
    step: int
    parts: list[Any]


def after(run: str, place: str, limit: str = "ALL", step: str = "step") -> str:
    """SQL for a run's rows after a place and up to a step, as one value that `loaded` reads."""
    return f"""(
        SELECT json_agg(json_build_array(epoch, number, moves, step, parts) ORDER BY epoch, number) FROM (
            SELECT * FROM threadkeep_streams WHERE run_id = {run} AND (epoch, number) > ({place}) AND step <= {step}
            ORDER BY epoch, number LIMIT {limit}) s)"""


def loaded(sql: Sql, rows: list[Any] | None) -> list[Streamed]:
    return [Streamed((row[0], row[1]), row[2], row[3], sql.codec.load(row[4])) for row in rows or ()]


async def add(sql: Sql, rows: list[Row]) -> None:
    query = _INSERT.format("(SELECT true FROM threadkeep_runs WHERE id = s.run_id)")
    await sql.rows(query, {"streamed": to_json(rows).decode()})


async def drop_old(sql: Sql) -> None:
    await sql.rows("DELETE FROM threadkeep_streams WHERE created_at < now() - %(age)s", {"age": KEPT_FOR})
