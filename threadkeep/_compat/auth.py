"""The handlers of a `langgraph_sdk.Auth`, which it keeps in private fields."""

from collections.abc import Awaitable, Callable
from typing import Any

from langgraph_sdk import Auth

Handler = Callable[..., Awaitable[Any]]


def authenticator(auth: Auth) -> Handler | None:
    return auth._authenticate_handler


def handlers(auth: Auth) -> dict[tuple[str, str], Handler]:
    """By resource and action, either of which may be "*"."""
    registered = {**auth._handlers, ("*", "*"): auth._global_handlers}
    return {key: found[-1] for key, found in registered.items() if found}
