"""A user's embedder behind one interface, with its answers checked."""

import asyncio
import inspect
import math
from collections.abc import Awaitable, Mapping, Sequence
from typing import Any

from threadkeep.errors import UsageError
from threadkeep.memory.item import EmbedderError

Vector = list[float]


class Embedder:
    """`given` is a LangChain `Embeddings`, its "provider:model", or a function, sync or async, from texts to vectors.

    It may also be the `index` of a LangGraph store, which has one of those as its "embed".
    """

    def __init__(self, given: Any) -> None:
        index = given if isinstance(given, Mapping) else {"embed": given}
        self.fields = index.get("fields")
        """The paths in an item of `runtime.store` that are embedded. By default, the whole of it."""
        if self.fields is not None and not (
            isinstance(self.fields, list) and all(isinstance(f, str) for f in self.fields)
        ):
            raise UsageError(
                f'The "fields" of an index are a list of texts, such as ["text"]; got {self.fields!r:.80}.'
            )
        given = _named(name) if isinstance(name := index.get("embed"), str) else name
        self._is_langchain = hasattr(given, "aembed_documents")
        if not self._is_langchain and not callable(given):
            raise UsageError(
                "embedder is a LangChain Embeddings, its name, or a function from a list of texts to their vectors; "
                f"got {type(given).__name__}."
            )
        self._given = given

    async def documents(self, texts: Sequence[str]) -> list[Vector]:
        ask = self._given.aembed_documents if self._is_langchain else self._call
        return await _checked(ask(list(texts)), len(texts))

    async def query(self, text: str) -> Vector:
        async def ask() -> Any:
            return [await self._given.aembed_query(text)] if self._is_langchain else await self._call([text])

        return (await _checked(ask(), 1))[0]

    async def _call(self, texts: list[str]) -> Any:
        result = await asyncio.to_thread(self._given, texts)
        # A generator does its work as it is read.
        return await (result if inspect.isawaitable(result) else asyncio.to_thread(lambda: list(result)))


def _named(name: str) -> Any:
    from langgraph.store.base import ensure_embeddings

    try:
        return ensure_embeddings(name)
    except Exception as error:  # a missing package, an unknown provider, or the provider's own complaint
        raise UsageError(f"The embedder {name!r} cannot be made: {error}") from error


def similarity(a: Vector, b: Vector) -> float:
    """The cosine, for vectors that an `Embedder` returned."""
    return 1 - math.dist(a, b) ** 2 / 2 if len(a) == len(b) else -1


async def _checked(answer: Awaitable[Any], count: int) -> list[Vector]:
    """The vectors, scaled to length 1, and rounded: Postgres refuses a number too small for its `real`."""
    try:
        vectors = [list(map(float, vector)) for vector in await answer]
    except Exception as error:
        raise EmbedderError(
            f"The embedder failed ({type(error).__name__}: {error}). No memory was lost. Try again."
        ) from error
    lengths = [math.hypot(*vector) for vector in vectors]
    if len(vectors) != count or len(set(map(len, vectors))) > 1 or not all(0 < n < math.inf for n in lengths):
        raise EmbedderError(
            "An embedder must return one vector for each text: of one size, finite, and not zero."
        )
    return [[round(x / length, 7) for x in vector] for vector, length in zip(vectors, lengths, strict=True)]
