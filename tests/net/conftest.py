import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from lock.conftest import lock_with, locked  # noqa: F401


class Request(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.answer(self)

    do_POST = do_GET

    def reply(self, body=b"", status=200, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def serve():
    """Start a server on loopback that hands each request to a function; gives its address."""
    servers = []

    def start(answer):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Request))
        server.answer, server.handle_error = answer, lambda *_: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
