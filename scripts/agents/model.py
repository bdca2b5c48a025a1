"""A stand-in on loopback for the APIs of Anthropic, OpenAI and Google."""

from __future__ import annotations

import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


def anthropic(request: Json, command: str | None, call: str) -> list[Json]:
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": "done"}
    if command:
        [shell] = [tool["name"] for tool in request["tools"] if tool["name"].lower() == "bash"]
        block = {"type": "tool_use", "id": f"toolu_{call}", "name": shell, "input": {}}
        delta = {
            "type": "input_json_delta",
            "partial_json": json.dumps({"command": command, "description": "x"}),
        }
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{call}", "type": "message", "role": "assistant", "model": request["model"]}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if command else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def openai(command: str | None, call: str) -> list[Json]:
    item: Json = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "done"}],
    }
    if command:
        arguments = json.dumps({"cmd": command})
        item = {"type": "function_call", "call_id": call, "name": "exec_command", "arguments": arguments}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    return [
        {"type": "response.created", "response": {"id": call}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": call, "usage": usage}},
    ]


def google(command: str | None) -> list[Json]:
    part: Json = {"text": "done"}
    if command:
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


class Model(ThreadingHTTPServer):
    """Hands out `commands`, one to each request that offers tools, and keeps every request in `heard`.

    With `tls`, it is also a proxy that answers each tunnel itself, so an agent can use its API's real name.
    """

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.port = self.server_address[1]
        self.commands: list[str] = []
        self.heard: list[str] = []
        self.keys: list[str] = []  # what each request in `heard` gave as its key
        self.tls: ssl.SSLContext | None = None
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    server: Model

    def answer(self, body: str, kind: str = "application/json") -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_CONNECT(self) -> None:
        assert self.server.tls
        self.send_response(200)
        self.end_headers()
        with (
            contextlib.suppress(OSError),
            self.server.tls.wrap_socket(self.connection, server_side=True) as inner,
        ):
            Handler(inner, self.client_address, self.server)

    def do_GET(self) -> None:
        self.answer('{"data": [], "models": []}')

    def do_POST(self) -> None:
        text = self.rfile.read(int(self.headers["Content-Length"])).decode()
        request, model = json.loads(text), self.server
        if "count" in self.path:
            return self.answer('{"input_tokens": 1, "totalTokens": 1}')
        model.heard.append(text)
        model.keys.append(
            self.headers["x-api-key"] or self.headers["x-goog-api-key"] or self.headers["Authorization"] or ""
        )
        command = model.commands.pop(0) if request.get("tools") and model.commands else None
        call = f"{id(request):x}{len(model.heard)}"
        if "messages" in self.path:
            events = anthropic(request, command, call)
        elif "responses" in self.path:
            events = openai(command, call)
        elif "stream" in self.path:
            events = google(command)
        else:
            return self.answer(json.dumps(google(None)[0]))
        lines = [
            (f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events
        ]
        return self.answer("".join(lines), "text/event-stream")

    def log_message(self, *_: Any) -> None:
        pass
