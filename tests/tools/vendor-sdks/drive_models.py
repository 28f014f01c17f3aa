"""Has a vendor's SDK talk to a fake service on loopback, and prints what it saw as JSON.

    drive_models.py SDK URL KEY

A word in the last prompt or result tells the fake what to answer. Each SDK validates what it reads
as strictly as it can, and sends its own form of a reply back.
"""

# boto3 has no types.
# mypy: disable-error-code="import-untyped"

import base64
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

T = TypeVar("T")

SCHEMA = {"type": "object", "properties": {"a": {"type": "number"}}, "required": ["a"]}
CLOSED: Any = {**SCHEMA, "additionalProperties": False}
PNG = b"png"
PNG_BASE64 = base64.b64encode(PNG).decode()
PNG_URL = f"data:image/png;base64,{PNG_BASE64}"


@dataclass
class Reply:
    stop: str = ""
    text: str = ""
    calls: list[tuple[str, str, Any]] = field(default_factory=list)
    # Uncached input, cached input, and output.
    tokens: list[int] = field(default_factory=list)
    # What goes back into the thread.
    entries: list[Any] = field(default_factory=list)


class Failed(Exception):
    """Holds the SDK's name for an error."""


class Sdk(Protocol):
    def prompt(self, text: str) -> Any: ...
    def results(self, ids: list[str], text: str) -> list[Any]: ...
    def ask(self, thread: list[Any]) -> Reply: ...
    def bound(self) -> str:
        """The answer to a request with a schema, which also asks for thinking and long caching."""
    def cited(self) -> list[str]:
        """The pages that a reply cites after a web search."""


def given(value: T | None) -> T:
    assert value is not None, "the fake left a field out"
    return value


@contextmanager
def named_by_class(errors: Any) -> Iterator[None]:
    try:
        yield
    except errors as error:
        raise Failed(type(error).__name__) from error


class Anthropic:
    def __init__(self, url: str, key: str, on_vertex: bool) -> None:
        import anthropic

        self.errors = anthropic.APIError
        settings: dict[str, Any] = {"max_retries": 0, "_strict_response_validation": True}
        self.client = (
            anthropic.AnthropicVertex(base_url=f"{url}/v1", project_id="p", region="global", access_token=key, **settings)
            if on_vertex
            else anthropic.Anthropic(base_url=url, api_key=key, **settings)
        )

    def prompt(self, text: str) -> Any:
        source = {"type": "base64", "media_type": "image/png", "data": PNG_BASE64}
        return {"role": "user", "content": [{"type": "text", "text": text}, {"type": "image", "source": source}]}

    def results(self, ids: list[str], text: str) -> list[Any]:
        content = self.prompt(text)["content"]
        blocks = [{"type": "tool_result", "tool_use_id": it, "content": content} for it in ids]
        return [{"role": "user", "content": blocks}]

    def ask(self, thread: list[Any]) -> Reply:
        tools: list[Any] = [{"name": "add", "input_schema": SCHEMA}]
        request = self.client.messages.stream(model="m", max_tokens=99, tools=tools, messages=thread)
        with named_by_class(self.errors), request as stream:
            text = "".join(stream.text_stream)
            message = stream.get_final_message()
        calls = [(it.id, it.name, it.input) for it in message.content if it.type == "tool_use"]
        usage = message.usage
        tokens = [usage.input_tokens, given(usage.cache_read_input_tokens), usage.output_tokens]
        content = [it.to_dict(exclude_none=True) for it in message.content]
        return Reply(given(message.stop_reason), text, calls, tokens, [{"role": "assistant", "content": content}])

    def bound(self) -> str:
        with self.client.messages.stream(
            model="m",
            max_tokens=99,
            system=[{"type": "text", "text": "Work.", "cache_control": {"type": "ephemeral", "ttl": "1h"}}],
            messages=[self.prompt("DoExtras")],
            thinking={"type": "adaptive", "display": "summarized"},
            output_config={"format": {"type": "json_schema", "schema": CLOSED}},
        ) as stream:
            return stream.get_final_text()

    def cited(self) -> list[str]:
        thread = [self.prompt("DoExtras")]
        for expected in ["pause_turn", "end_turn"]:
            with self.client.messages.stream(
                model="m", max_tokens=99, messages=thread, tools=[{"type": "web_search_20250305", "name": "web_search"}]
            ) as stream:
                message = stream.get_final_message()
            assert message.stop_reason == expected
            thread.append({"role": "assistant", "content": [it.to_dict(exclude_none=True) for it in message.content]})
        citations = [it for block in message.content if block.type == "text" for it in block.citations or []]
        return [it.url for it in citations if it.type == "web_search_result_location"]


class OpenAi:
    def __init__(self, url: str, key: str, on_azure: bool) -> None:
        import openai

        self.errors = openai.APIError
        settings: dict[str, Any] = {"api_key": key, "max_retries": 0, "_strict_response_validation": True}
        self.client = (
            openai.AzureOpenAI(azure_endpoint=url, api_version="2026-01-01", **settings)
            if on_azure
            else openai.OpenAI(base_url=f"{url}/v1", **settings)
        )


class Chat(OpenAi):
    def prompt(self, text: str) -> Any:
        image = {"type": "image_url", "image_url": {"url": PNG_URL}}
        return {"role": "user", "content": [{"type": "text", "text": text}, image]}

    def results(self, ids: list[str], text: str) -> list[Any]:
        return [{"role": "tool", "tool_call_id": it, "content": text} for it in ids]

    def ask(self, thread: list[Any]) -> Reply:
        from openai.lib.streaming.chat import ChatCompletionStreamState

        tools: list[Any] = [{"type": "function", "function": {"name": "add", "parameters": SCHEMA}}]
        state = ChatCompletionStreamState()
        with named_by_class(self.errors):
            for chunk in self.client.chat.completions.create(
                model="m", tools=tools, messages=thread, stream=True, stream_options={"include_usage": True}
            ):
                state.handle_chunk(chunk)
        completion = state.current_completion_snapshot
        choice, usage = completion.choices[0], given(completion.usage)
        made = choice.message.tool_calls or []
        calls = [(it.id, it.function.name, json.loads(it.function.arguments)) for it in made]
        entry: dict[str, Any] = choice.message.to_dict(exclude_none=True)
        for call in entry.get("tool_calls", []):
            del call["index"]
        cached = given(given(usage.prompt_tokens_details).cached_tokens)
        tokens = [usage.prompt_tokens - cached, cached, usage.completion_tokens]
        return Reply(choice.finish_reason, choice.message.content or "", calls, tokens, [entry])

    def bound(self) -> str:
        chunks = self.client.chat.completions.create(
            model="m",
            messages=[self.prompt("DoExtras")],
            stream=True,
            response_format={"type": "json_schema", "json_schema": {"name": "answer", "strict": True, "schema": CLOSED}},
            prompt_cache_key="thread",
            prompt_cache_retention="24h",
        )
        return "".join(it.choices[0].delta.content or "" for it in chunks)

    def cited(self) -> list[str]:
        return []


class Responses(OpenAi):
    def prompt(self, text: str) -> Any:
        image = {"type": "input_image", "image_url": PNG_URL, "detail": "auto"}
        return {"role": "user", "content": [{"type": "input_text", "text": text}, image]}

    def results(self, ids: list[str], text: str) -> list[Any]:
        output = self.prompt(text)["content"]
        return [{"type": "function_call_output", "call_id": it, "output": output} for it in ids]

    def ask(self, thread: list[Any]) -> Reply:
        tools: list[Any] = [{"type": "function", "name": "add", "parameters": SCHEMA, "strict": False}]
        request = self.client.responses.stream(model="m", tools=tools, input=thread, store=False)
        with named_by_class(self.errors), request as stream:
            events = list(stream)
        last = events[-1]
        assert last.type == "response.completed" or last.type == "response.incomplete" or last.type == "response.failed"
        response = last.response
        if response.error:
            raise Failed(response.error.code)
        text = "".join(it.delta for it in events if it.type == "response.output_text.delta")
        items = [it.item for it in events if it.type == "response.output_item.done"]
        calls = [(it.call_id, it.name, json.loads(it.arguments)) for it in items if it.type == "function_call"]
        usage = given(response.usage)
        cached = usage.input_tokens_details.cached_tokens
        stop = response.incomplete_details.reason if response.incomplete_details else response.status
        tokens = [usage.input_tokens - cached, cached, usage.output_tokens]
        return Reply(given(stop), text, calls, tokens, [it.to_dict(exclude_none=True) for it in items])

    def bound(self) -> str:
        with self.client.responses.stream(
            model="m",
            input=[{"role": "developer", "content": "Work."}, self.prompt("DoExtras")],
            store=False,
            reasoning={"summary": "auto"},
            text={"format": {"type": "json_schema", "name": "answer", "strict": True, "schema": CLOSED}},
            prompt_cache_key="thread",
            prompt_cache_options={"ttl": "12h"},
        ) as stream:
            assert any(it.type == "response.reasoning_summary_text.delta" for it in stream)
            return stream.get_final_response().output_text

    def cited(self) -> list[str]:
        thread = [self.prompt("DoExtras")]
        with self.client.responses.stream(model="m", input=thread, store=False, tools=[{"type": "web_search"}]) as stream:
            output = stream.get_final_response().output
        texts = [it for item in output if item.type == "message" for it in item.content if it.type == "output_text"]
        return [it.url for text in texts for it in text.annotations if it.type == "url_citation"]


class Gemini:
    def __init__(self, url: str, key: str, on_vertex: bool) -> None:
        from google import genai
        from google.oauth2.credentials import Credentials

        options: Any = {"base_url": url, "retry_options": {"attempts": 1}}
        token = Credentials(key)  # type: ignore[no-untyped-call]
        self.client = (
            genai.Client(vertexai=True, project="p", location="global", credentials=token, http_options=options)
            if on_vertex
            else genai.Client(api_key=key, http_options=options)
        )

    def prompt(self, text: str) -> Any:
        return {"role": "user", "parts": [{"text": text}, {"inline_data": {"mime_type": "image/png", "data": PNG}}]}

    def results(self, ids: list[str], text: str) -> list[Any]:
        result = {"name": "add", "response": {"output": text}, "parts": self.prompt(text)["parts"][1:]}
        return [{"role": "user", "parts": [{"function_response": {"id": it, **result}} for it in ids]}]

    def ask(self, thread: list[Any]) -> Reply:
        from google.genai.errors import APIError

        config: Any = {"tools": [{"function_declarations": [{"name": "add", "parameters_json_schema": SCHEMA}]}]}
        try:
            chunks = list(self.client.models.generate_content_stream(model="m", contents=thread, config=config))
        except APIError as error:
            raise Failed(error.status) from error
        parts = [part for chunk in chunks for part in chunk.parts or []]
        text = "".join(it.text or "" for it in parts if not it.thought)
        calls = [(it.id or "", given(it.name), it.args) for chunk in chunks for it in chunk.function_calls or []]
        usage = given(chunks[-1].usage_metadata)
        cached = given(usage.cached_content_token_count)
        tokens = [given(usage.prompt_token_count) - cached, cached, given(usage.candidates_token_count)]
        entry = {"role": "model", "parts": [it.model_dump(mode="json", exclude_none=True) for it in parts]}
        return Reply(given(given(chunks[-1].candidates)[0].finish_reason).value, text, calls, tokens, [entry])

    def bound(self) -> str:
        chunks = self.client.models.generate_content_stream(
            model="m",
            contents="DoExtras",
            config={
                "response_mime_type": "application/json",
                "response_json_schema": CLOSED,
                "thinking_config": {"include_thoughts": True},
            },
        )
        return "".join(it.text or "" for it in chunks)

    def cited(self) -> list[str]:
        config: Any = {"tools": [{"google_search": {}}]}
        *_, last = self.client.models.generate_content_stream(model="m", contents="DoExtras", config=config)
        grounding = given(given(last.candidates)[0].grounding_metadata)
        indices = [it for support in given(grounding.grounding_supports) for it in given(support.grounding_chunk_indices)]
        return [given(given(given(grounding.grounding_chunks)[it].web).uri) for it in indices]


class Bedrock:
    """Signs with the access key in the variables."""

    def __init__(self, url: str) -> None:
        import boto3
        from botocore.config import Config

        config = Config(retries={"total_max_attempts": 1})
        self.client = boto3.client("bedrock-runtime", region_name="eu-west-1", endpoint_url=url, config=config)

    def prompt(self, text: str) -> Any:
        return {"role": "user", "content": [{"text": text}, {"image": {"format": "png", "source": {"bytes": PNG}}}]}

    def results(self, ids: list[str], text: str) -> list[Any]:
        content = self.prompt(text)["content"]
        return [{"role": "user", "content": [{"toolResult": {"toolUseId": it, "content": content}} for it in ids]}]

    def ask(self, thread: list[Any]) -> Reply:
        from botocore.exceptions import ClientError

        tools = {"tools": [{"toolSpec": {"name": "add", "inputSchema": {"json": SCHEMA}}}]}
        try:
            answer = self.client.converse_stream(modelId="eu.anthropic.claude-v1:0", toolConfig=tools, messages=thread)
            events = list(answer["stream"])
        except ClientError as error:
            raise Failed(error.response["Error"]["Code"]) from error

        def every(kind: str) -> list[Any]:
            return [it[kind] for it in events if kind in it]

        deltas = every("contentBlockDelta")
        text = "".join(it["delta"].get("text", "") for it in deltas)
        thinking = {name: value for it in deltas for name, value in it["delta"].get("reasoningContent", {}).items()}
        content: list[Any] = [{"reasoningContent": {"reasoningText": thinking}}, {"text": text}]
        calls = []
        for start in every("contentBlockStart"):
            own = [it for it in deltas if it["contentBlockIndex"] == start["contentBlockIndex"]]
            call = {**start["start"]["toolUse"], "input": json.loads("".join(it["delta"]["toolUse"]["input"] for it in own))}
            content.append({"toolUse": call})
            calls.append((call["toolUseId"], call["name"], call["input"]))
        usage = every("metadata")[0]["usage"]
        tokens = [usage["inputTokens"], usage["cacheReadInputTokens"], usage["outputTokens"]]
        stop = every("messageStop")[0]["stopReason"]
        return Reply(stop, text, calls, tokens, [{"role": "assistant", "content": content}])

    def deltas(self, model: str, **fields: Any) -> list[Any]:
        events = self.client.converse_stream(modelId=model, messages=[self.prompt("DoExtras")], **fields)["stream"]
        return [it["contentBlockDelta"]["delta"] for it in events if "contentBlockDelta" in it]

    def bound(self) -> str:
        structure = {"jsonSchema": {"name": "answer", "schema": json.dumps(CLOSED)}}
        deltas = self.deltas(
            "eu.anthropic.claude-v1:0",
            system=[{"text": "Work."}, {"cachePoint": {"type": "default", "ttl": "1h"}}],
            outputConfig={"textFormat": {"type": "json_schema", "structure": structure}},
        )
        return "".join(it.get("text", "") for it in deltas)

    def cited(self) -> list[str]:
        deltas = self.deltas("us.amazon.nova-v1:0", toolConfig={"tools": [{"systemTool": {"name": "nova_grounding"}}]})
        return [it["citation"]["location"]["web"]["url"] for it in deltas if "citation" in it]


def connect(name: str, url: str, key: str) -> Sdk:
    match name.removeprefix("azure-").removeprefix("vertex-"):
        case "anthropic":
            return Anthropic(url, key, name.startswith("vertex-"))
        case "chat":
            return Chat(url, key, name.startswith("azure-"))
        case "responses":
            return Responses(url, key, name.startswith("azure-"))
        case "gemini":
            return Gemini(url, key, name.startswith("vertex-"))
        case "bedrock":
            return Bedrock(url)
    sys.exit(f"there is no SDK `{name}`")


def exchanges(sdk: Sdk) -> dict[str, Any]:
    def ending(thread: list[Any]) -> str:
        try:
            return sdk.ask(thread).stop
        except Failed as error:
            return str(error)

    prompt = sdk.prompt("DoCalls")
    reply = sdk.ask([prompt])
    ids = [call[0] for call in reply.calls]
    tampered = json.loads(json.dumps(reply.entries).replace("Sealed", "Forged"))
    words = ["DoFinish", "DoLimit", "DoRefuse", "DoBreak", "DoThrottle", "DoOverflow", "DoBadKey"]
    return {
        "text": reply.text,
        "calls": [call[1:] for call in reply.calls],
        "tokens": reply.tokens,
        "bound": sdk.bound(),
        "cited": sdk.cited(),
        "answered": sdk.ask([prompt, *reply.entries, *sdk.results(ids, "DoFinish")]).text,
        "unanswered": ending([prompt, *reply.entries, *sdk.results(ids[:1], "DoFinish")]),
        "tampered": ending([prompt, *tampered, *sdk.results(ids, "DoFinish")]),
        **{word: ending([sdk.prompt(word)]) for word in words},
    }


def main() -> None:
    name, url, key = sys.argv[1:]
    if not url.startswith("http://127.0.0.1:"):
        sys.exit("the URL must be on loopback")
    print(json.dumps(exchanges(connect(name, url, key))))


if __name__ == "__main__":
    main()
