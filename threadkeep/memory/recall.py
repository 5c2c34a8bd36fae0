"""What a run may cite, and what of its memories a model is shown."""

import re
from collections.abc import Callable, Collection

from threadkeep.database.pool import Sql
from threadkeep.memory import records
from threadkeep.memory.fingerprints import Scrubber
from threadkeep.memory.item import InThread, Memory, Owner, readable

ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


async def visible(db: Sql, owners: Collection[Owner], ids: Collection[str]) -> list[Memory]:
    """These memories as they are now, in this order, without forgotten and unknown ones, and those of others."""
    if not (ids := _whole_ids(ids)):
        return []
    found = {memory.id: memory for memory in await records.read(db, ids, owners)}
    return [found[id] for id in ids if id in found and not found[id].forgotten_at]


async def uncitable(db: Sql, run: InThread, ids: Collection[str]) -> list[str]:
    """The ids that a thread may not cite. It may cite a forgotten memory of its own."""
    owners = await records.owners_of(db, _whole_ids(ids))
    return [id for id in ids if owners.get(id) not in readable(run)]


async def scrubber(db: Sql, owners: Collection[Owner], ids: Collection[str]) -> Callable[[str], str]:
    """A function that takes copies of the text of those memories that are forgotten out of any text."""
    return Scrubber(await records.fingerprints(db, _whole_ids(ids), owners))


def _whole_ids(ids: Collection[str]) -> list[str]:
    return [id for id in ids if isinstance(id, str) and ID.fullmatch(id)]
