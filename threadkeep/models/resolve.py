"""Turns the ways of naming a model into a `Model`."""

import sys
from typing import TYPE_CHECKING, TypeAlias, Union

from threadkeep.errors import UsageError
from threadkeep.models.anthropic_messages import Anthropic
from threadkeep.models.base import Model
from threadkeep.models.openai_chat import OpenAIChat
from threadkeep.models.openai_responses import OpenAI
from threadkeep.models.provider import Provider

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

ModelLike: TypeAlias = Union[Model, str, "BaseChatModel"]
"""A `Model`, a name such as "anthropic:NAME", or a LangChain chat model."""

_APIS: dict[str, type[Provider]] = {kind.api: kind for kind in (OpenAI, OpenAIChat, Anthropic)}


def resolve(model: ModelLike) -> Model:
    """The `Model` for a short form or a LangChain chat model. Nothing connects before its first reply."""
    if isinstance(model, Model):
        return model
    if isinstance(model, str):
        api, _, name = model.partition(":")
        if kind := _APIS.get(api.strip().lower()):
            return kind(name)
        forms = ", ".join(f"'{api}:NAME'" for api in _APIS)
        raise UsageError(f"{model!r} names no provider that Threadkeep knows. Write one of {forms}.")
    # The module is slow to import, and whoever made a chat model has imported it already.
    chat_models = sys.modules.get("langchain_core.language_models.chat_models")
    if chat_models and isinstance(model, chat_models.BaseChatModel):
        from threadkeep.models.langchain_chat import LangChainModel

        return LangChainModel(model)
    raise UsageError(
        f"A {type(model).__name__} is not a model. Pass a name such as 'anthropic:NAME', a Model, or a "
        "LangChain chat model with no tools bound to it."
    )
