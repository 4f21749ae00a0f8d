"""A webhook's server, on this machine."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

SECRET = "T0KEN-in-the-address"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.first.pop(0) if self.server.first else self.server.status
        if status is None:
            return
        if status == 200:
            self.server.taken.append(body)
        self.server.last_headers = self.headers
        self.send_response(status)
        self.send_header("Location", "/moved")
        self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(f"invalid_payload at {self.path}".encode())

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def hook_server():
    """Set `status` to what it answers, or to None to make it hang up. `first` has answers before that."""
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.status, server.taken = 200, []
        server.first, server.retry_after = [], "0"
        server.url = f"http://127.0.0.1:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
