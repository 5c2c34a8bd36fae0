"""Asks a model within a run's budget, and counts what that used."""

import asyncio
from contextvars import ContextVar

from langchain_core.messages import AIMessage

from threadkeep import telemetry
from threadkeep.models import Model, OverBudget, Prompt
from threadkeep.models.budget import Budget
from threadkeep.models.errors import Unanswered
from threadkeep.models.prices import Price, cached, listing
from threadkeep.models.replies import OTHER_MODELS, token_usage
from threadkeep.models.window import tokens_in
from threadkeep.models.wire import compact

asking = ContextVar("asking", default=False)
"""Whether the present code runs inside `ask`, which counts the reply whatever makes it."""


async def ask(budget: Budget, model: Model, prompt: Prompt) -> AIMessage:
    token = asking.set(True)
    try:
        with telemetry.model(model.name, prompt) as ended:
            reply = await (_limited(budget, model, prompt) if budget.limits else model.reply(prompt))
            ended(reply)
    except Unanswered as error:
        if error.partial:
            _count(budget, model, prompt, error.partial)
        raise
    finally:
        asking.reset(token)
    _count(budget, model, prompt, reply)
    return reply


def check(budget: Budget, model: Model) -> None:
    budget.check()
    if "max_cost" in budget.limits and model.price_of() is None:
        raise OverBudget(
            f"{model.name} was not called: its price is not known, so max_cost could not be kept. "
            "Give the model a price=Price(input, output), and resume the thread.",
            "unpriced",
        )


async def _limited(budget: Budget, model: Model, prompt: Prompt) -> AIMessage:
    check(budget, model)
    try:
        async with asyncio.timeout(budget.left().get("max_seconds")) as clock:
            return await model.reply(prompt)
    except TimeoutError:
        if clock.expired():
            raise budget.over("max_seconds") from None
        raise


def _surcharge(price: Price, reply: AIMessage) -> float:
    """How much more the tokens of another model cost, such as an advisor that the provider consulted."""
    total = 0.0
    for name, usage in reply.response_metadata.get(OTHER_MODELS, ()):
        total += (listing(name).price(usage["input_tokens"]) or price).of(usage) - price.of(usage)
    return total


def _count(budget: Budget, model: Model, prompt: Prompt, reply: AIMessage) -> None:
    if amounts := used(budget, model, prompt, reply):
        budget.spend(amounts)


def used(budget: Budget, model: Model, prompt: Prompt, reply: AIMessage) -> dict[str, float]:
    usage = reply.usage_metadata
    if not (usage and usage["total_tokens"]):
        if not budget.limits.keys() & {"max_tokens", "max_cost"}:
            return {}
        # A server that reports nothing must not get around the limit.
        sent = prompt.to_send()
        texts = [*sent.system, *(compact(vars(tool)) for tool in sent.tools)]
        usage = token_usage(tokens_in(sent.messages, texts), tokens_in([reply]))
        reply = reply.model_copy(update={"usage_metadata": usage})
    # Through LangChain, Gemini's thinking is only in the total.
    usage = usage.copy()
    usage["output_tokens"] = max(usage["output_tokens"], usage["total_tokens"] - usage["input_tokens"])
    (read, written), price = cached(usage), model.price_of(reply)
    return {
        "input_tokens": usage["input_tokens"],
        "output_tokens": usage["output_tokens"],
        "cache_read_tokens": read,
        "cache_write_tokens": written,
        "cost": price.of(usage) + _surcharge(price, reply) if price else 0,
        "unpriced_tokens": 0 if price else usage["total_tokens"],
    }
