"""A LangChain chat model for tests."""

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult


class Chat(BaseChatModel):
    """Gives `script` in order after each user message, then "done". Like a cache, it reuses its ids."""

    script: list
    offered: list = []  # noqa: RUF012 (pydantic copies it)

    @property
    def _llm_type(self):
        return "test"

    def bind_tools(self, tools, **_):
        self.offered.append([getattr(tool, "name", None) for tool in tools])
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        start = max(i for i, m in enumerate(messages) if isinstance(m, HumanMessage) and not m.name)
        given = sum(isinstance(m, AIMessage) for m in messages[start:])
        reply = AIMessage("done")
        if given < len(self.script):
            reply = self.script[given].model_copy(deep=True, update={"id": f"reply-{given}"})
        reply.usage_metadata = {"input_tokens": 10, "output_tokens": 1, "total_tokens": 11}
        return ChatResult(generations=[ChatGeneration(message=reply)])
