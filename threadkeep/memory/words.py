"""The full-text index: for each word, a bitmap of one owner's memories.

Words are stored as keyed hashes, so the index works the same with encryption on. Bitmaps let a query score
every memory exactly, in a time that hardly depends on how many of them match.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import get_args

from threadkeep.database.pool import Sql
from threadkeep.memory.item import Kind

_BLOCK = 512
_BYTES = _BLOCK // 8
_HEADER = 4  # varbit_send starts with the length

_MASKS = f"""
SELECT owner, word, slot / {_BLOCK} AS block,
    bit_or(B'1'::bit({_BLOCK}) >> ({_BLOCK - 1} - mod(slot, {_BLOCK}))) AS bits
FROM threadkeep_memories, unnest(words) word WHERE id = ANY(%(ids)s::uuid[]) GROUP BY 1, 2, 3
"""
_ADD = f"""
INSERT INTO threadkeep_memory_words AS w {_MASKS}
ON CONFLICT (owner, word, block) DO UPDATE SET bits = w.bits | excluded.bits
"""
_SAME = "(w.owner, w.word, w.block) = (m.owner, m.word, m.block)"
_REMOVE = f"""
WITH m AS ({_MASKS}), emptied AS (DELETE FROM threadkeep_memory_words w USING m WHERE {_SAME} AND w.bits = m.bits)
UPDATE threadkeep_memory_words w SET bits = w.bits & ~m.bits FROM m WHERE {_SAME} AND w.bits <> m.bits
"""
_READ = """
SELECT q.word, found.* FROM unnest(%(words)s::bigint[]) q (word), LATERAL (
    SELECT string_agg(int4send(block) || varbit_send(bits), '') AS blocks
    FROM threadkeep_memory_words WHERE owner = %(owner)s AND word = q.word
) found WHERE blocks IS NOT NULL
"""


def hashed(secret: bytes, term: str) -> int:
    return int.from_bytes(hashlib.blake2b(term.encode(), key=secret, digest_size=8).digest(), signed=True)


def kind_term(kind: str) -> str:
    """A term that every memory of a kind has, and that no text gives."""
    return f"kind:{kind}"


async def add(tx: Sql, ids: Sequence[str]) -> None:
    await tx.rows(_ADD, {"ids": list(ids)}, prepare=False)


async def remove(tx: Sql, ids: Sequence[str]) -> None:
    await tx.rows(_REMOVE, {"ids": list(ids)}, prepare=False)


async def clear(tx: Sql, owners: Sequence[int]) -> None:
    await tx.rows("DELETE FROM threadkeep_memory_words WHERE owner = ANY(%(ids)s)", {"ids": list(owners)})


async def search(
    db: Sql, secrets: Mapping[int, bytes], query: Mapping[str, float], kind: Kind | None, limit: int
) -> list[tuple[int, int]]:
    """The owner and slot of the best matches. A rare term counts for more, and of equals the newer wins."""
    bitmaps = dict.fromkeys([*query, *map(kind_term, get_args(Kind))], 0)
    starts: dict[int, int] = {}
    for owner, secret in secrets.items():
        start = starts[owner] = max(bits.bit_length() for bits in bitmaps.values())
        asked = {hashed(secret, term): term for term in bitmaps}
        for row in await db.rows(_READ, {"owner": owner, "words": list(asked)}):
            bitmaps[asked[row["word"]]] |= _joined(row["blocks"]) << start
    total = sum(bitmaps[kind_term(kind)].bit_count() for kind in get_args(Kind))
    wanted = bitmaps[kind_term(kind)] if kind else -1
    # A word's stem and its beginning often have the same bitmap, which then needs adding only once.
    weights = Counter[int]()
    for term, weight in query.items():
        if count := min(total, bitmaps[term].bit_count()):
            rarity = math.log(1 + (total + 1 - count) / (count + 0.5))
            weights[bitmaps[term] & wanted] += math.ceil(32 * weight * rarity)
    return [
        next((owner, place - start) for owner, start in reversed(starts.items()) if start <= place)
        for place in best([*weights.items()], limit)
    ]


def best(weighted: Sequence[tuple[int, int]], limit: int) -> list[int]:
    """The places with the highest sum of the weights of the bitmaps that have them, highest first."""
    # Bitmap i holds binary digit i of every place's sum.
    digits = [0] * sum(weight for _, weight in weighted).bit_length()
    left = 0
    for bits, weight in weighted:
        left |= bits
        carry = 0
        for i, digit in enumerate(digits):
            if weight >> i & 1:
                digits[i], carry = digit ^ bits ^ carry, digit & bits | carry & (digit | bits)
            elif carry:
                digits[i], carry = digit ^ carry, digit & carry
    places: list[int] = []
    while left and len(places) < limit:
        top = left
        for digit in reversed(digits):
            top = top & digit or top
        places.append(top.bit_length() - 1)
        left ^= 1 << places[-1]
    return places


def _joined(rows: bytes) -> int:
    size = 4 + _HEADER + _BYTES
    blocks = {
        int.from_bytes(rows[at : at + 4]): rows[at + size - _BYTES : at + size]
        for at in range(0, len(rows), size)
    }
    empty = bytes(_BYTES)
    return int.from_bytes(b"".join(blocks.get(block, empty) for block in range(max(blocks), -1, -1)))
