"""As much of the Hub's HTTP interface as publishing and loading need, on loopback. It checks what it is sent."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import ModelCard

TOKEN = "hf_stand_in"


def card_problem(content):
    """What the Hub would refuse in a card's metadata, if anything."""
    data = ModelCard(content).data.to_dict()
    languages = data.get("language", [])
    for language in [languages] if isinstance(languages, str) else languages:
        if not re.fullmatch("[a-z]{2,3}|code|multilingual", str(language)):
            return f'"language" with value "{language}" is not valid. It must be an ISO 639 code.'
    if data.get("license", "mit") not in ("mit", "apache-2.0", "other"):
        return '"license" must be one of the known licences.'
    return None


class StandInHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.private, self.drops_commits = {}, {}, False
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def revision(self, repo):
        return hashlib.sha1(repr((repo, sorted(self.repos[repo].items()))).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        repo = "/".join(self.path.split("/")[3:5])
        if self.path == "/api/validate-yaml":
            problem = card_problem(json.loads(body)["content"])
            self.answer({"errors": [{"message": problem}]} if problem else {}, 400 if problem else 200)
        elif self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.answer({"error": "This token may not write."}, 403)
        elif self.path == "/api/repos/create":
            wish = json.loads(body)
            repo = f"{wish['organization'] or 'me'}/{wish['name']}"
            if not re.fullmatch(r"me/[\w.-]+", repo) or wish.get("type", "model") not in ("model", None):
                return self.answer({"error": f"This token may not create {repo}."}, 403)
            hub.repos.setdefault(repo, {})
            hub.private.setdefault(repo, bool(wish.get("private") or wish.get("visibility") == "private"))
            self.answer({"url": f"{hub.url}/{repo}"})
        elif repo not in hub.repos:
            self.answer({}, 404, X_Error_Code="RepoNotFound")
        elif not self.path.endswith(("/preupload/main", "/commit/main")):
            self.answer({}, 404, X_Error_Code="RevisionNotFound")
        elif "/preupload/" in self.path:
            files = json.loads(body)["files"]
            self.answer({"files": [{"path": f["path"], "uploadMode": "regular", "shouldIgnore": False} for f in files]})
        elif not hub.drops_commits:
            for line in map(json.loads, body.splitlines()):
                if line["key"] == "file":
                    hub.repos[repo][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            revision = hub.revision(repo)
            self.answer({"commitUrl": f"{hub.url}/{repo}/commit/{revision}", "commitOid": revision})

    def do_GET(self):
        hub = self.server
        repo, verb, name = re.match(r"(?:/api/models)?/([^/]+/[^/?]+)/?(\w*)/?[^/?]*/?([^?]*)", self.path).groups()
        if repo not in hub.repos:
            return self.answer({}, 404, X_Error_Code="RepoNotFound")
        files, revision = hub.repos[repo], hub.revision(repo)
        if verb == "resolve" and name in files:
            self.answer(files[name], ETag=hashlib.sha1(files[name]).hexdigest(), X_Repo_Commit=revision)
        elif name:
            self.answer({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=revision)
        elif verb == "tree":
            self.answer(
                [
                    {"type": "file", "path": p, "size": len(c), "oid": hashlib.sha1(c).hexdigest()}
                    for p, c in files.items()
                ]
            )
        else:
            siblings = [{"rfilename": path} for path in files]
            self.answer({"id": repo, "sha": revision, "private": hub.private[repo], "siblings": siblings})

    do_HEAD = do_GET
