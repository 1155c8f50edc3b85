"""A Hugging Face hub on 127.0.0.1, for tests and benchmarks. It needs only Python's own library.

    hub.py ROOT [OPTION...]

ROOT/ORG/NAME is a repository, and ROOT/PATH is also served as a plain file at /files/PATH. As on the real hub, large
files redirect to a second server, the CDN, and others to a second path. Prints its URL, then serves until it is killed.
Each request adds a line to the log: server, token or -, method, path, status, bytes of body.
"""

import argparse
import hashlib
import itertools
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

COMMIT, NEXT_COMMIT = "c0ffee" + "0" * 34, "decade" + "1" * 34
REVISIONS = {"main", "v1", "refs/pr/1", COMMIT}
LARGE = (".safetensors", ".bin", ".gguf", ".pt")

parser = argparse.ArgumentParser()
parser.add_argument("root", type=Path)
parser.add_argument("--log", default="/dev/null")
parser.add_argument("--token", help="what org/private and org/gated need")
parser.add_argument("--page", type=int, default=1000, help="entries in a page of a listing")
parser.add_argument("--pages-on-cdn", action="store_true", help="link to later pages on the other server")
parser.add_argument("--delay", type=float, default=0, help="seconds before each response")
parser.add_argument("--rate", type=float, help="bytes a second, for all connections together")
parser.add_argument("--cut", type=int, help="drop each connection after this many bytes of a file")
parser.add_argument("--fail", nargs=3, metavar=("REGEX", "STATUS", "TIMES"), help="fail the first requests that match")
parser.add_argument("--change-after", type=int, help="files get another ETag after this many reads")
parser.add_argument("--link-uses", type=int, help="a link to the CDN expires after this many uses")
parser.add_argument("--moves", action="store_true", help="main moves on once it has been asked for")
parser.add_argument("--ranges", choices=["yes", "no", "wrong"], default="yes")
options = parser.parse_args()

lock = threading.Lock()
counters = {}
links = itertools.count()
line_free_at = 0.0


def count(what):
    with lock:
        counters[what] = counters.get(what, 0) + 1
        return counters[what]


def wait_for_line(size):
    global line_free_at
    with lock:
        line_free_at = until = max(line_free_at, time.monotonic() - 0.01) + size / options.rate
    time.sleep(max(0, until - time.monotonic()))


def etag(file):
    return hashlib.sha1(f"{file.name} {file.stat().st_size} {file.stat().st_mtime_ns}".encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def begin(self, status, size, headers):
        sent = 0 if self.command == "HEAD" else size
        with lock, open(options.log, "a") as log:
            print(self.server.name, self.token or "-", self.command, self.path, status, sent, file=log)
        self.send_response(status)
        for name, value in {"Content-Length": size, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def answer(self, status, value=None, headers=None):
        body = b"" if value is None else json.dumps(value).encode()
        self.begin(status, len(body), headers or {})
        if self.command == "GET":
            self.wfile.write(body)

    def refuse(self, status, code):
        self.answer(status, {"error": f"not for {self.token}"}, {"X-Error-Code": code})

    def send_file(self, file):
        if not file.is_file():
            return self.refuse(404, "EntryNotFound")
        size = file.stat().st_size
        changed = options.change_after is not None and count(file) > options.change_after
        headers = {"ETag": f'"{etag(file)}{"2" * changed}"', "X-Repo-Commit": COMMIT}
        wanted = options.ranges != "no" and re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        start, end = (int(wanted[1]), min(size, int(wanted[2] or size) + 1)) if wanted else (0, size)
        if wanted and start >= size:
            return self.answer(416, headers={"Content-Range": f"bytes */{size}"})
        if options.ranges == "wrong":
            start, end = 0, end - start
        if wanted:
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        self.begin(206 if wanted else 200, end - start, headers)
        if options.cut is not None and end - start > options.cut:
            end, self.close_connection = start + options.cut, True
        with open(file, "rb") as data:
            for at in range(start, end if self.command == "GET" else 0, 1 << 20):
                step = min(1 << 20, end - at)
                if options.rate:
                    wait_for_line(step)
                self.connection.sendfile(data, at, step)

    def send_tree(self, repo, path, url):
        query = parse_qs(url.query)
        recursive = query.get("recursive", [""])[0].lower() == "true"
        entries = [
            {
                "type": "file" if entry.is_file() else "directory",
                "oid": etag(entry),
                "size": entry.stat().st_size if entry.is_file() else 0,
                "path": str(entry.relative_to(repo)),
            }
            for entry in sorted((repo / path).glob("**/*" if recursive else "*"))
        ]
        start = int(query.get("cursor", [0])[0])
        end = start + options.page
        host = (cdn if options.pages_on_cdn else hub).url
        link = {"Link": f'<{host}{url.path}?recursive={recursive}&cursor={end}>; rel="next"'}
        self.answer(200, entries[start:end], link if end < len(entries) else {})

    def resolve(self, repo, path):
        file = repo / path
        if not file.is_file():
            return self.refuse(404, "EntryNotFound")
        headers = {
            "X-Repo-Commit": COMMIT,
            "Location": f"/api/resolve-cache/{quote(str(file.relative_to(options.root)))}",
        }
        if file.name.endswith(LARGE):
            headers["Location"] = f"{cdn.url}/files/{quote(str(file.relative_to(options.root)))}?link={next(links)}"
            headers |= {"X-Linked-Etag": f'"{etag(file)}"', "X-Linked-Size": file.stat().st_size}
        self.answer(302, headers=headers)

    def may_read(self, name):
        return name not in ("org/private", "org/gated") or (options.token and self.token == options.token)

    def serve_repository(self, name, action, revision, path, url):
        repo = options.root / name
        if name == "org/renamed":
            return self.answer(307, headers={"Location": self.path.replace(name, "org/private")})
        if not repo.is_dir() or (name == "org/private" and not self.may_read(name)):
            return self.refuse(404 if self.token else 401, "RepoNotFound")
        if action == "resolve" and not self.may_read(name):
            return self.refuse(403 if self.token else 401, "GatedRepo")
        moved = options.moves and revision == "main" and count("main") > 1
        if revision not in REVISIONS or (moved and action != "revision"):
            return self.refuse(404, "RevisionNotFound")
        if action == "tree":
            return self.send_tree(repo, path, url)
        if action == "resolve":
            return self.resolve(repo, path)
        files = [{"rfilename": str(file.relative_to(repo))} for file in repo.glob("**/*") if file.is_file()]
        self.answer(200, {"id": name, "sha": NEXT_COMMIT if moved else COMMIT, "siblings": files})

    def route(self):
        url = urlsplit(self.path)
        if options.fail and re.search(options.fail[0], self.path) and count("fail") <= int(options.fail[2]):
            limit = {"RateLimit": '"resolvers";r=0;t=1'} if options.fail[1] == "429" else {}
            return self.answer(int(options.fail[1]), {"error": "try later"}, limit)
        if options.link_uses and url.query.startswith("link=") and count(url.query) > options.link_uses:
            return self.answer(403)
        if found := re.fullmatch(r"/(files|api/resolve-cache)/(([^/]+/[^/]+)?.*)", url.path):
            if found[1] != "files" and not self.may_read(found[3]):
                return self.refuse(401, "RepoNotFound")
            return self.send_file(options.root / unquote(found[2]))
        found = re.fullmatch(r"/api/models/([^/]+/[^/]+)(?:/(revision|tree)/([^/]+)/?(.*))?", url.path)
        found = found or re.fullmatch(r"/([^/]+/[^/]+)/(resolve)/([^/]+)/(.*)", url.path)
        if not found:
            return self.answer(404)
        self.serve_repository(
            found[1], found[2] or "revision", unquote(found[3] or "main"), unquote(found[4] or ""), url
        )

    def do_GET(self):
        self.token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        time.sleep(options.delay)
        self.route()

    do_HEAD = do_GET


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, name):
        super().__init__(("127.0.0.1", 0), Handler)
        self.name, self.url = name, f"http://127.0.0.1:{self.server_port}"

    def handle_error(self, *_):
        """Clients hang up on responses that they do not want."""


hub, cdn = Server("hub"), Server("cdn")
threading.Thread(target=cdn.serve_forever, daemon=True).start()
print(hub.url, flush=True)
hub.serve_forever()
