"""The shapes of the chat completions protocol. Servers add fields of their own, which are ignored."""

from base64 import b64encode
from typing import Any

from pydantic import BaseModel, JsonValue

from operators.model import ChatMessage, Request
from sources.llm.endpoint import Endpoint
from sources.llm.slots import Slot

SAMPLING = ("temperature", "top_p", "presence_penalty", "frequency_penalty")


class Delta(BaseModel):
    content: str | None = None
    refusal: str | None = None
    reasoning: JsonValue = None
    reasoning_content: JsonValue = None


class Choice(BaseModel):
    delta: Delta | None = None
    finish_reason: str | None = None


class PromptDetails(BaseModel):
    cached_tokens: int | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: PromptDetails | None = None
    cost: JsonValue = None  # OpenRouter's is in dollars; others send other shapes


class Chunk(BaseModel):
    choices: list[Choice] | None = None
    usage: Usage | None = None
    error: JsonValue = None


def request_body(endpoint: Endpoint, slot: Slot, request: Request, rejected: set[str]) -> dict[str, Any]:
    """The slot's settings over the request's, without the parameters that this model has rejected."""
    options = {
        "max_tokens": slot.max_tokens or request.max_tokens,
        "temperature": request.temperature,
        "stream_options": {"include_usage": True},
        **slot.model_dump(include=set(SAMPLING), exclude_none=True),
        **slot.extra_body,
    }
    is_openai = endpoint.base_url.startswith("https://api.openai.com/")
    if is_openai or "max_tokens" in rejected or "max_completion_tokens" in options:
        options.setdefault("max_completion_tokens", options.pop("max_tokens"))
    return {name: value for name, value in options.items() if value is not None and name not in rejected} | {
        "model": endpoint.model,
        "messages": [
            {"role": message.role, "content": _content(message, slot)} for message in request.messages
        ],
        "stream": True,
    }


def _content(message: ChatMessage, slot: Slot) -> str | list[dict[str, Any]]:
    if not message.images or slot.vision is False:
        return message.content
    urls = (f"data:{image.media_type};base64,{b64encode(image.data).decode()}" for image in message.images)
    return [
        {"type": "text", "text": message.content},
        *({"type": "image_url", "image_url": {"url": url}} for url in urls),
    ]
