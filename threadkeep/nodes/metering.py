"""Asks a model within a run's budget, and counts what that used."""

import asyncio

from langchain_core.messages import AIMessage

from threadkeep import telemetry
from threadkeep.models import Model, OverBudget, Prompt
from threadkeep.models.budget import Budget
from threadkeep.models.errors import Unanswered
from threadkeep.models.replies import token_usage
from threadkeep.models.window import tokens_in
from threadkeep.models.wire import compact


async def ask(budget: Budget, model: Model, prompt: Prompt) -> AIMessage:
    try:
        with telemetry.model(model.name, prompt) as ended:
            reply = await (_limited(budget, model, prompt) if budget.limits else model.reply(prompt))
            ended(reply)
    except Unanswered as error:
        if error.partial:
            _count(budget, model, prompt, error.partial)
        raise
    _count(budget, model, prompt, reply)
    return reply


async def _limited(budget: Budget, model: Model, prompt: Prompt) -> AIMessage:
    budget.check()
    if "max_cost" in budget.limits and model.price_of() is None:
        raise OverBudget(
            f"{model.name} was not called: its price is not known, so max_cost could not be kept. "
            "Give the model a price=Price(input, output), and resume the thread.",
            "unpriced",
        )
    try:
        async with asyncio.timeout(budget.left().get("max_seconds")) as clock:
            return await model.reply(prompt)
    except TimeoutError:
        if clock.expired():
            raise budget.over("max_seconds") from None
        raise


def _count(budget: Budget, model: Model, prompt: Prompt, reply: AIMessage) -> None:
    usage = reply.usage_metadata
    if not (usage and usage["total_tokens"]):
        if not budget.limits.keys() & {"max_tokens", "max_cost"}:
            return
        # A server that reports nothing must not get around the limit.
        texts = [*prompt.system, *(compact(vars(tool)) for tool in prompt.tools)]
        usage = token_usage(tokens_in(prompt.uncopied, texts), tokens_in([reply]))
        reply = reply.model_copy(update={"usage_metadata": usage})
    cache, price = usage.get("input_token_details", {}), model.price_of(reply)
    budget.spend(
        {
            "input_tokens": usage["input_tokens"],
            "output_tokens": usage["output_tokens"],
            "cache_read_tokens": cache.get("cache_read", 0),
            "cache_write_tokens": cache.get("cache_creation", 0),
            "cost": price.of(usage) if price else 0,
            "unpriced_tokens": 0 if price else usage["total_tokens"],
        }
    )
