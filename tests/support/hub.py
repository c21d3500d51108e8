"""A stand-in for the Hugging Face Hub on the loopback address, with faults on request."""

import contextlib
import hashlib
import json
import threading
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

PAGE = 3


def entry_for(path, content):
    blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    entry = {"type": "file", "path": path, "size": len(content), "oid": blob}
    if path.endswith((".onnx", ".bin")):
        lfs = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 130}
        entry |= {"oid": "0" * 40, "lfs": lfs}
    return entry


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def reply(self, status, body=b"", headers=None, send=None):
        self.send_response(status)
        for name, text in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, str(text))
        self.end_headers()
        if self.command == "GET":
            with contextlib.suppress(ConnectionError):  # A client may want only the start.
                self.wfile.write(body[:send])

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        hub = self.server
        url = urlsplit(self.path)
        hub.requests.append((unquote(url.path), self.headers))
        if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            return self.reply(401)
        parts = url.path.removeprefix("/api/models").split("/", 5)[1:]
        repository, action, revision = "/".join(parts[:2]), parts[2], unquote(parts[3])
        commit = hub.refs.get((repository, revision), revision)
        if (files := hub.commits.get((repository, commit))) is None:
            return self.reply(404)
        if action == "resolve":
            return self.send_file(commit, unquote(parts[4]), files)
        if fault := hub.next_fault(repository):
            return self.reply(200, b"<html>") if fault == "html" else self.reply(fault)
        if action == "revision":
            return self.reply(
                200,
                json.dumps(
                    {"id": repository, "sha": commit, "cardData": hub.cards[repository]}
                ).encode(),
            )
        start = int(parse_qs(url.query).get("cursor", ["0"])[0])
        page = [entry_for(*item) for item in list(files.items())[start : start + PAGE]]
        for entry in page if hub.gated else []:
            entry.get("lfs", {})["oid"] = "*" * 64
        link = {"Link": f'<{hub.url}{url.path}?cursor={start + PAGE}>; rel="next"'}
        return self.reply(200, json.dumps(page).encode(), link if start + PAGE < len(files) else {})

    def send_file(self, commit, name, files):
        if name not in files:
            return self.reply(
                404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}
            )
        content, fault = files[name], self.server.next_fault(name)
        if isinstance(fault, int):
            return self.reply(fault)
        if fault == "gated":
            return self.reply(403, headers={"X-Error-Code": "GatedRepo"})
        if fault == "rate limit":
            return self.reply(429, headers={"RateLimit": '"resolvers";r=0;t=1'})
        if isinstance(fault, Hub):
            return self.reply(302, headers={"Location": fault.url + self.path})
        entry = entry_for(name, content)
        headers = {"ETag": f'"{entry.get("lfs", entry)["oid"]}"', "X-Repo-Commit": commit}
        if fault == "corrupt":
            content = content[:-1] + bytes([content[-1] ^ 1])
        start = 0
        if self.headers["Range"] and fault != "no-range":
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        cut = len(content) // 3 if fault in ("cut", "stall") else None
        self.reply(206 if start else 200, content[start:], headers, send=cut)
        if fault == "stall":
            self.server.closing.wait(60)
        return None


class Hub(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.refs, self.commits, self.requests, self.token = {}, {}, [], None
        self.gated = False
        self.cards = defaultdict(dict)
        # By file or repository: what happens to its next requests.
        self.faults = defaultdict(deque)
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_close(self):
        self.closing.set()
        self.shutdown()
        super().server_close()

    def next_fault(self, name):
        return self.faults[name].popleft() if self.faults[name] else None

    def publish(self, repository, folder, revision="main"):
        paths = sorted(path for path in folder.rglob("*") if path.is_file())
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
        commit = hashlib.sha1(repr(files).encode()).hexdigest()
        self.refs[repository, revision] = commit
        self.commits[repository, commit] = files
        return commit

    def asked_for(self, ending):
        """The headers of each request whose path ends so."""
        return [headers for path, headers in self.requests if path.endswith(ending)]
