"""The ways in which a model can fail to reply."""

import re

from langchain_core.messages import AIMessage

from threadkeep.errors import ThreadkeepError, UsageError


class ModelError(ThreadkeepError):
    """The model gave no finished reply. `status` is the provider's HTTP status, where there was one."""

    def __init__(self, message: str, *, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class ContextOverflow(ModelError):
    """The prompt does not fit the model's context window. A shorter one may."""


class ModelUnavailable(ModelError):
    """A rate limit, an outage or a broken connection outlasted the retries. A later try may work."""


class Unanswered(ModelError):
    """The model replied, but not with an answer. `partial` has the text and usage."""

    stop_reason: str
    """What the run stores as the reason why it stopped."""

    def __init__(self, message: str, partial: AIMessage | None = None) -> None:
        super().__init__(message)
        self.partial = partial


class ReplyCutOff(Unanswered):
    """The reply hit its limit of output tokens."""

    stop_reason = "length"


class Refused(Unanswered):
    """The model, or a content filter, declined."""

    stop_reason = "refusal"


class InvalidAnswer(Unanswered):
    """None of the model's tries fitted the type that was asked for."""

    stop_reason = "invalid_answer"


class MissingKey(ModelError, UsageError):
    """The provider's API key is not set."""


class RealModelForbidden(UsageError):
    """A provider was about to be called under `threadkeep.testing.forbid_real_models`."""


_OVERFLOW = re.compile(
    r"context[ _](length|window|limit|size)|(prompt|input) is too long|maximum prompt length"
    r"|input token count.*exceeds|request_too_large",
    re.IGNORECASE,
)
# An error inside a stream comes after the status 200, so only its code tells what kind it is.
_PASSING = re.compile(r"overloaded|rate_limit|server_error|api_error|timeout|unavailable|^(429|5\d\d)$")


def failure(name: str, body: object, status: int | None = None) -> ModelError:
    """The error for what a provider answered in place of a reply."""
    if isinstance(body, dict):
        body = body.get("error") or body
    fields = body if isinstance(body, dict) else {}
    code = str(fields.get("code") or fields.get("type") or "")
    said = " ".join(str(fields.get("message") or body).split())[:500].rstrip(".")
    what = f"{name} failed{f' with status {status}' if status else ''}: {said}."
    if status != 429 and (status == 413 or _OVERFLOW.search(f"{code} {said}")):
        return ContextOverflow(f"{what} Shorten or summarize the conversation.", status=status)
    if (status in (408, 409, 429) or status >= 500) if status else _PASSING.search(code):
        return ModelUnavailable(f"{what} Try again later.", status=status)
    advice = "Check the API key." if status in (401, 403) else "Check the model's name and settings."
    return ModelError(f"{what} {advice}", status=status)


def broken(name: str, cause: str = "the stream ended early") -> ModelUnavailable:
    """The error for a reply that did not arrive whole."""
    return ModelUnavailable(f"{name} did not finish its reply: {cause}. No tool was run. Try again.")
