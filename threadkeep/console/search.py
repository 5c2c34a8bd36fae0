"""Searches for words by any part and in any case: names in SQL, and content, which may be encrypted, in Python."""

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import Field
from pydantic_core import to_json

from threadkeep.access.principal import Principal
from threadkeep.database.filters import of_threads
from threadkeep.database.pool import Sql

Text = Annotated[str | None, Field(max_length=500, pattern=r"^[^\x00]*$")]
MOST_READ = 5000
"""How many rows one search decrypts."""


def in_scope(sql: Sql, caller: Principal) -> tuple[list[str], dict[str, Any]]:
    """The conditions that keep a query to the caller's threads, which it calls `t`, and their parameters."""
    return of_threads(sql.codec, {"user": caller.user, "tenant": caller.tenant})


def words(text: str | None) -> list[str]:
    return (text or "").split()


def pattern(word: str) -> str:
    """A regular expression for the word. ILIKE would fold only ASCII letters in a database with the C locale."""
    cases = ({form for form in (letter, letter.lower(), letter.upper()) if len(form) == 1} for letter in word)
    return "".join(f"[{''.join(sorted(forms))}]" if len(forms) > 1 else re.escape(*forms) for forms in cases)


def in_columns(columns: Iterable[str], text: str | None) -> tuple[list[str], dict[str, Any]]:
    """A condition for each word, that one of the columns has it, and their parameters."""
    params = {f"word{at}": pattern(word) for at, word in enumerate(words(text))}
    return [f"concat_ws(' ', {', '.join(columns)}) ~ %({name})s" for name in params], params


def folded(*values: Any) -> str:
    """JSON values as one text to look in."""
    texts = (each if isinstance(each, str) else to_json(each).decode() for each in values if each is not None)
    return "\n".join(texts).casefold()
