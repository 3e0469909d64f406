"""The four model APIs that the clients speak: how to read a request, and how to write a reply."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    """What the model says in one response: a text, a call of one tool, or both."""

    text: str = ""
    tool: str = ""
    arguments: Json | str = field(default_factory=dict)
    """A string is the input of a free-form tool."""
    tokens: int = 100
    """The size of the request, as the model reports it. A large one makes the client compact the conversation."""
    needs: str = ""
    """A tool that the request must offer. The reply is put off until one does."""
    before: Callable[[], object] | None = None
    """Runs while the client waits for this reply."""


def strings(value: Any) -> Iterator[str]:
    """Yield every string value within some JSON."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from strings(inner)


def text_of(value: Any) -> str:
    return "\n".join(strings(value))


class Format:
    path: str
    """A part of the URL that no other API has."""
    summary_request: str
    """Words by which the client asks for the summary of a compaction."""
    summary_form = "{}"

    def prompts(self, body: Json) -> list[str]:
        """Return the user's messages, oldest first, without the results of tools."""
        raise NotImplementedError

    def results(self, body: Json) -> dict[str, str]:
        """Return the results of tools, by the id of their call."""
        raise NotImplementedError

    def tools(self, body: Json) -> list[Json]:
        return body.get("tools") or []

    def events(self, reply: Reply, call: str) -> list[Json]:
        """Return the reply as a stream, in which `call` is the id of the tool call."""
        raise NotImplementedError


class AnthropicMessages(Format):
    path = "/messages"
    summary_request = "detailed summary of"
    summary_form = "<summary>{}</summary>"

    def prompts(self, body):
        return [block["text"] for block in self._user_blocks(body) if block["type"] == "text"]

    def results(self, body):
        blocks = self._user_blocks(body)
        return {block["tool_use_id"]: text_of(block["content"]) for block in blocks if block["type"] == "tool_result"}

    def _user_blocks(self, body):
        for content in (message["content"] for message in body["messages"] if message["role"] == "user"):
            yield from [{"type": "text", "text": content}] if isinstance(content, str) else content

    def events(self, reply, call):
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text})] if reply.text else []
        if reply.tool:
            block = {"type": "tool_use", "id": call, "name": reply.tool, "input": {}}
            blocks.append((block, {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}))
        usage = {"input_tokens": reply.tokens, "output_tokens": 1}
        message = {"id": f"msg_{call}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
        ending = {"stop_reason": "tool_use" if reply.tool else "end_turn"}
        events = [{"type": "message_start", "message": {**message, "usage": usage}}]
        for index, (block, delta) in enumerate(blocks):
            events += [
                {"type": "content_block_start", "index": index, "content_block": block},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        return [*events, {"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]


class OpenAiResponses(Format):
    path = "/responses"
    summary_request = "CONTEXT CHECKPOINT COMPACTION"

    def prompts(self, body):
        # A subagent gets its task as an agent's message.
        items = (item for item in body["input"] if item.get("role") == "user" or item["type"] == "agent_message")
        return [text_of(item["content"]) for item in items]

    def results(self, body):
        return {item["call_id"]: text_of(item["output"]) for item in body["input"] if "output" in item}

    def tools(self, body):
        # Codex declares its tools, and announces each server, in a developer's message.
        return [item for item in body["input"] if item.get("role") == "developer"]

    def events(self, reply, call):
        namespace, _, name = reply.tool.rpartition(".")
        target = {"call_id": call, "name": name, **({"namespace": namespace} if namespace else {})}
        message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]}
        items = [message] if reply.text else []
        if isinstance(reply.arguments, str):
            items.append({"type": "custom_tool_call", **target, "input": reply.arguments})
        elif reply.tool:
            items.append({"type": "function_call", **target, "arguments": json.dumps(reply.arguments)})
        usage = {"input_tokens": reply.tokens, "output_tokens": 1, "total_tokens": reply.tokens + 1}
        return [
            {"type": "response.created", "response": {"id": call}},
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": {"id": call, "usage": usage}},
        ]


class GeminiContent(Format):
    path = "enerateContent"
    summary_request = "<state_snapshot> "
    summary_form = "<state_snapshot>{}</state_snapshot>"

    def prompts(self, body):
        return [part["text"] for part in self._user_parts(body) if "text" in part]

    def results(self, body):
        responses = (part["functionResponse"] for part in self._user_parts(body) if "functionResponse" in part)
        return {response["id"]: text_of(response["response"]) for response in responses}

    def _user_parts(self, body):
        return [part for content in body["contents"] if content["role"] == "user" for part in content["parts"]]

    def tools(self, body):
        return [tool for group in super().tools(body) for tool in group.get("functionDeclarations", [])]

    def events(self, reply, call):
        function = {"id": call, "name": reply.tool, "args": reply.arguments}
        parts = [
            {name: value} for name, value in (("text", reply.text), ("functionCall", reply.tool and function)) if value
        ]
        usage = {"promptTokenCount": reply.tokens, "candidatesTokenCount": 1, "totalTokenCount": reply.tokens + 1}
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
        return [{"candidates": [candidate], "usageMetadata": usage}]


class OpenAiChat(Format):
    path = "/chat/completions"
    summary_request = "anchored summary"

    def prompts(self, body):
        return [text_of(message["content"]) for message in body["messages"] if message["role"] == "user"]

    def results(self, body):
        messages = (message for message in body["messages"] if message["role"] == "tool")
        return {message["tool_call_id"]: text_of(message["content"]) for message in messages}

    def events(self, reply, call):
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        calls = [{"index": 0, "id": call, "type": "function", "function": function}]
        delta = {"role": "assistant", "content": reply.text, **({"tool_calls": calls} if reply.tool else {})}
        choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if reply.tool else "stop"}
        usage = {"prompt_tokens": reply.tokens, "completion_tokens": 1, "total_tokens": reply.tokens + 1}
        return [{"id": call, "choices": [choice], "usage": usage}]


FORMATS = (AnthropicMessages(), OpenAiResponses(), GeminiContent(), OpenAiChat())
