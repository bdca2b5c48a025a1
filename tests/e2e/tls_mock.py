"""An API on loopback that speaks TLS with a certificate of its own."""

from __future__ import annotations

import contextlib
import gzip
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit


def make_certificate(folder: Path, *names: str) -> ssl.SSLContext:
    """Writes mock.pem and mock.key, and returns what serves with them."""
    folder.mkdir(parents=True, exist_ok=True)
    alternatives = ",".join(("IP:" if name[0].isdigit() else "DNS:") + name for name in names)
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=mock"
    files = ["-keyout", "mock.key", "-out", "mock.pem", "-addext", f"subjectAltName={alternatives}"]
    subprocess.run([*request.split(), *files], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "mock.pem", folder / "mock.key")
    return context


class TlsMock(ThreadingHTTPServer):
    """Notes each request in `heard`, and by its path echoes the headers in one way or another."""

    def __init__(self, folder: Path, name: str = "localhost") -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        context = make_certificate(folder, name)
        self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.certificate = folder / "mock.pem"
        self.port = self.server_address[1]
        self.host = f"{name}:{self.port}"
        self.heard: list[str] = []
        self.connections: set[int] = set()
        self.go_on, self.hung_up = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_: Any) -> None:
        pass

    def stop(self) -> None:
        self.go_on.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: TlsMock
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self) -> bytes:
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def begin(self, status: int, **fields: object) -> None:
        self.send_response(status)
        self.send_header("X-Echo", self.headers.get("Authorization", "none"))
        for name, value in fields.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def answer(self, body: bytes, status: int = 200, **fields: object) -> None:
        self.begin(status, Content_Length=len(body), **fields)
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def stream(self, path: str, echo: bytes, query: dict[str, str]) -> None:
        self.begin(200, Transfer_Encoding="chunked")
        if path == "/stream/bytes":
            for byte in self.headers["Authorization"].encode():
                self.chunk(bytes([byte]))
                time.sleep(0.001)
        elif path == "/stream/events":
            for _ in range(int(query["count"])):
                self.chunk(b"data: " + b"word " * int(query["words"]) + b"\n\n")
                if pause := float(query["pause"]):
                    time.sleep(pause)
        else:
            self.chunk(b"first\n")
        if path == "/stream/waits":
            self.server.go_on.wait()
            self.chunk(echo)
        elif path == "/stream/endless":
            self.rfile.read(1)
            self.server.hung_up.set()
        self.close_connection = path == "/stream/broken"
        if not self.close_connection:
            self.chunk(b"")

    def refuse_early(self) -> None:
        """The upload goes on between the reply's head and its body, unless the client stops it."""
        self.begin(413, Content_Length=10, Connection="close")
        self.connection.settimeout(5)
        with contextlib.suppress(OSError):
            self.rfile.read(16 << 20)
        with contextlib.suppress(OSError):
            self.wfile.write(b"too large\n")
            while self.rfile.read(1 << 16):  # to close on unread bytes would reset, and cut the reply off
                pass

    def do_GET(self) -> None:
        echo = f"{self.requestline}\n{self.headers}"
        self.server.heard.append(echo)
        self.server.connections.add(self.client_address[1])
        url = urlsplit(self.path)
        if url.path == "/early":
            self.refuse_early()
            return
        body = self.read_body()
        if url.path.startswith("/stream/"):
            self.stream(url.path, echo.encode(), dict(parse_qsl(url.query)))
        elif url.path == "/body":
            self.answer(body)
        elif url.path == "/empty":
            self.begin(204)
        elif url.path == "/gzip":
            self.answer(gzip.compress(echo.encode()), Content_Encoding="gzip")
        elif url.path == "/unknown-encoding":
            self.answer(echo.encode()[::-1], Content_Encoding="backwards")
        else:
            self.answer(echo.encode() + body)
            self.close_connection = url.path == "/close"

    def do_POST(self) -> None:
        self.do_GET()

    def do_PUT(self) -> None:
        self.do_GET()

    def do_HEAD(self) -> None:
        self.do_GET()

    def log_message(self, *_: Any) -> None:
        pass
