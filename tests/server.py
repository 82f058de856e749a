"""A file server on loopback that can misbehave."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        server.requests.append((self.path, start))
        fault = server.faults.pop(0) if server.faults else None
        content = server.files.get(self.path.lstrip("/"))
        if content is None or fault == "refuse":
            self.send_error(404 if content is None else 503)
            return
        start *= server.ranges
        body = content[start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(
            {"cut": body[: len(body) // 2], "stall": body[: len(body) // 2], "corrupt": body[::-1]}.get(fault, body)
        )
        if fault == "stall":
            server.closing.wait(30)

    def log_message(self, *_):
        pass


@contextmanager
def serving(files, faults=(), ranges=True):
    """`faults` are met one for each request: cut, stall, corrupt or refuse."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.faults, server.ranges, server.requests = files, list(faults), ranges, []
        server.url, server.closing = f"http://127.0.0.1:{server.server_port}", threading.Event()
        server.handle_error = lambda *_: None  # Clients hang up early on purpose.
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
