"""A server on loopback that gives a folder as a mirror does, and can be made to fail."""

import contextlib
import http.server
import re
import threading
import time
import urllib.parse
from pathlib import Path


class Server:
    """`requests` lists each path with its range. `faults` has each path's coming mishaps.

    A mishap is a status, a `(status, headers, body)`, "cut", "stall" or "silent".
    """

    def __init__(self, folder):
        self.folder = Path(folder)
        self.requests = []
        self.sent_bytes = 0
        self.faults = {}
        self.sends_ranges = True
        self.sends_etags = True
        self.url = None

    def paths(self, part=""):
        return [path for path, _ in self.requests if part in path]

    def fault_for(self, path):
        for part, faults in self.faults.items():
            if part in path and faults:
                return faults.pop(0)
        return None

    def answer(self, target, span):
        path, _, query = urllib.parse.unquote(target).partition("?")
        file = self.folder / path.lstrip("/")
        if file.is_dir():
            file = file / (query or "index.json")
        if not file.is_file():
            return 404, {}, b"<html>Not found</html>"
        body = file.read_bytes()
        headers = {"ETag": f'"{hash(body)}"'} if self.sends_etags else {}
        if not (span and self.sends_ranges):
            return 200, headers, body
        first, last = re.fullmatch(r"bytes=(\d+)-(\d*)", span).groups()
        if int(first) >= len(body):
            return 416, {}, b""
        last = min(int(last or len(body)), len(body) - 1)
        headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
        return 206, headers, body[int(first) : last + 1]


@contextlib.contextmanager
def serving(folder):
    server = Server(folder)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append((self.path, self.headers["Range"]))
            fault = server.fault_for(self.path)
            if fault == "silent":
                time.sleep(0.5)
                return
            status, headers, body = server.answer(self.path, self.headers["Range"])
            if isinstance(fault, int):
                status, headers, body = fault, {}, b""
            elif isinstance(fault, tuple):
                status, headers, body = fault
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if fault in ("cut", "stall"):
                body = body[: len(body) // 2]
            server.sent_bytes += len(body)
            with contextlib.suppress(OSError):
                self.wfile.write(body)
            if fault == "stall":
                time.sleep(0.5)

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        server.url = f"http://127.0.0.1:{httpd.server_port}"
        try:
            yield server
        finally:
            httpd.shutdown()
