"""Test agents without a provider, a key or a network."""

from threadkeep.models.errors import RealModelForbidden
from threadkeep.models.guard import forbid_real_models
from threadkeep.testing.models import FunctionModel, ScriptedModel, ScriptError, calls, together

__all__ = [
    "FunctionModel",
    "RealModelForbidden",
    "ScriptError",
    "ScriptedModel",
    "calls",
    "forbid_real_models",
    "together",
]
