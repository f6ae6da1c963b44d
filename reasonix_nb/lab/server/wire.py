"""The practice server's HTTP layer. It sends responses and faults, but does not choose them."""

import json
import socket
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from reasonix_nb.llm.messages import Json

NOTICE = "Practice server: replies are scripted and figures are simulated."
MAX_BODY = 64 * 2**20
EVENT_STREAM = "text/event-stream; charset=utf-8"


def error_body(kind: str, message: str) -> Json:
    code = kind if kind == "service_unavailable_error" else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def event(data: Json) -> bytes:
    return b"data: %s\n\n" % json.dumps(data, separators=(",", ":")).encode()


class RequestHandler(BaseHTTPRequestHandler):
    """Reads each request on a connection, and has methods to send the response."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "LoopbackServer"

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        # Clients may hang up at any time: that is how a turn is stopped.
        with suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not length.isdecimal():
            self.close_connection = True
            self.send_failure(411, "invalid_request_error", "Send a Content-Length.")
        elif int(length) > MAX_BODY:
            self.close_connection = True
            self.send_failure(413, "invalid_request_error", "The request is over 64 MiB.")
        else:
            self.server.on_request(self, self.rfile.read(int(length)))

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def send_json(self, status: int, body: Json, retry_after: float | None = None) -> None:
        data = json.dumps(body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": str(len(data))}
        self._send_headers(
            status, headers | ({} if retry_after is None else {"Retry-After": f"{retry_after:g}"})
        )
        self.wfile.write(data)

    def send_failure(self, status: int, kind: str, message: str) -> None:
        self.send_json(status, error_body(kind, message))

    def send_chunked(self, content_type: str, pieces: Iterable[bytes], delay: float = 0) -> None:
        self._send_headers(200, {"Content-Type": content_type, "Transfer-Encoding": "chunked"})
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            if delay and self.server.closing.wait(delay):
                return
        self.wfile.write(b"0\r\n\r\n")

    def stay_silent(self) -> None:
        """Send nothing until the client disconnects or the server closes."""
        self.close_connection = True
        self.rfile.read()

    def _send_headers(self, status: int, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"X-Notice": NOTICE}).items():
            self.send_header(name, value)
        self.end_headers()


class LoopbackServer(ThreadingHTTPServer):
    """An HTTP server on 127.0.0.1 that serves from a background thread until it is closed."""

    request_queue_size = 128

    def __init__(self, port: int, on_request: Callable[[RequestHandler, bytes], None]) -> None:
        self.on_request = on_request
        self.closing = threading.Event()
        self.connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", port), RequestHandler)
        self._thread = threading.Thread(target=self._serve, name="practice server", daemon=True)
        self._thread.start()

    def close(self) -> None:
        if self.closing.is_set():
            return
        self.closing.set()
        # One last connection wakes the thread, which would otherwise have to poll.
        socket.create_connection(("127.0.0.1", self.server_port)).close()
        self._thread.join()
        self.server_close()
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _serve(self) -> None:
        while not self.closing.is_set():
            self.handle_request()
