"""A model that stands in when another is unavailable."""

from dataclasses import replace

from langchain_core.messages import AIMessage

from threadkeep.models.base import Model, Prompt
from threadkeep.models.errors import ModelUnavailable
from threadkeep.models.resolve import ModelLike, resolve


class Fallback(Model):
    """Asks each model in turn until one is available.

    Any other error is raised at once, so that a wrong key or setting is not hidden. So is a failure after
    text was streamed, which another model's reply would not continue.
    """

    def __init__(self, first: ModelLike, *others: ModelLike) -> None:
        self.models = [resolve(model) for model in (first, *others)]
        self.name = self.models[0].name

    async def reply(self, prompt: Prompt) -> AIMessage:
        on_text, shown = prompt.on_text, False
        if on_text:

            def watch(text: str) -> None:
                nonlocal shown
                shown = True
                on_text(text)

            prompt = replace(prompt, on_text=watch)
        errors = []
        for model in self.models:
            try:
                return await model.reply(prompt)
            except ModelUnavailable as error:
                if shown:
                    raise
                errors.append(error)
        said = " ".join(map(str, errors))
        raise ModelUnavailable(f"No model was available. {said}", status=errors[-1].status) from errors[-1]
