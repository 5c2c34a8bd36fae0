"""When each tool that has a rate last had its turn, in any process."""

from datetime import timedelta

from threadkeep.database.pool import Sql


async def take_turn(sql: Sql, tool: str, gap: timedelta, patience: timedelta) -> timedelta:
    """How long it is until the tool's next turn. That turn is the caller's only if it is within `patience`."""
    [row] = await sql.rows(
        """
        WITH taken AS (
            INSERT INTO threadkeep_rates AS r VALUES (%(tool)s, clock_timestamp())
            ON CONFLICT (tool) DO UPDATE SET last_at = greatest(r.last_at + %(gap)s, clock_timestamp())
            WHERE r.last_at + %(gap)s <= clock_timestamp() + %(patience)s RETURNING last_at)
        SELECT coalesce((TABLE taken) - clock_timestamp(), greatest(
            (SELECT last_at + %(gap)s - clock_timestamp() FROM threadkeep_rates WHERE tool = %(tool)s),
            %(patience)s + interval '1 ms')) AS wait
        """,
        {"tool": tool, "gap": gap, "patience": patience},
    )
    wait: timedelta = row["wait"]
    return wait
