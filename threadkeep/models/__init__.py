"""Models: OpenAI, Anthropic and any LangChain chat model, behind one small interface."""

from threadkeep.models.base import Model, Prompt, ToolSpec
from threadkeep.models.errors import ContextOverflow, MissingKey, ModelError, ModelUnavailable
from threadkeep.models.replies import StopReason, calls_of
from threadkeep.models.resolve import ModelLike, resolve

__all__ = [
    "ContextOverflow",
    "MissingKey",
    "Model",
    "ModelError",
    "ModelLike",
    "ModelUnavailable",
    "Prompt",
    "StopReason",
    "ToolSpec",
    "calls_of",
    "resolve",
]
