"""As much of the Hugging Face Hub as its client needs to download one model, on loopback."""

import hashlib
import json
import os
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

NAME, COMMIT, TOKEN = "acme/tiny", "c0ffee" + "1" * 34, "hf_MadeUpForTheseTests"
_ROUTE = re.compile(
    rf"/api/models/{NAME}/revision/(?P<listed>[^/]+)|/{NAME}/resolve/(?P<at>[^/]+)/(?P<file>.+)"
)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, route = self.server, _ROUTE.fullmatch(unquote(urlsplit(self.path).path))
        hub.requests.append(self.path)
        if hub.is_broken:
            said = f"{TOKEN} in {self.headers['Authorization']} at http://me:pw@cdn/f?signed=1"
            self.reply(400, json.dumps({"error": said}).encode())
        elif not route or self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.reply(401, error="RepoNotFound")
        elif (route["listed"] or route["at"]) not in ("main", "v1", COMMIT):
            self.reply(404, error="RevisionNotFound")
        elif route["listed"]:
            siblings = [{"rfilename": name} for name in hub.files]
            self.reply(200, json.dumps({"id": NAME, "sha": COMMIT, "siblings": siblings}).encode())
        elif route["file"] in hub.files:
            self.reply(200, hub.files[route["file"]])
        else:
            self.reply(404, error="EntryNotFound")

    def do_HEAD(self):
        self.do_GET()

    def reply(self, status, body=b"", error=""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Type", "application/json")
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("X-Error-Code", error)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(files, home):
    """The model is private. The server's `env` is that of a user who may read it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as hub:
        hub.files, hub.requests, hub.is_broken = dict(files), [], False
        hub.env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": os.fspath(home),
            "HF_HUB_CACHE": os.path.join(home, "hub"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_OFFLINE": "0",
            "HF_TOKEN": TOKEN,
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
