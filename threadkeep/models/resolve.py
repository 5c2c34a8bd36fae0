"""Turns the ways of naming a model into a `Model`."""

from typing import TYPE_CHECKING, TypeAlias, Union

from threadkeep.errors import UsageError
from threadkeep.models.base import Model

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

ModelLike: TypeAlias = Union[Model, str, "BaseChatModel"]


def resolve(model: ModelLike) -> Model:
    if isinstance(model, Model):
        return model
    raise UsageError(f"{model!r} is not a model.")
