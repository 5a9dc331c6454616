"""A registry on loopback with one image, which it serves when the test lets it."""

import gzip
import hashlib
import json
import platform
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from engines import DEADLINE, layer

DOCKER = "application/vnd.docker."
MANIFEST = DOCKER + "distribution.manifest.v2+json"


def digest(blob: bytes) -> str:
    return "sha256:" + hashlib.sha256(blob).hexdigest()


class Registry(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.name = f"127.0.0.1:{self.server_port}"
        self.asked, self.may_answer = threading.Event(), threading.Event()
        self.files = {"/v2/": b"{}"}
        content = layer()
        config = {
            "architecture": "arm64" if platform.machine() == "aarch64" else "amd64",
            "os": "linux",
            "config": {"Env": ["PATH=/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [digest(content)]},
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.add("container.image.v1+json", json.dumps(config).encode()),
            "layers": [
                self.add("image.rootfs.diff.tar.gzip", gzip.compress(content, 1))
            ],
        }
        text = json.dumps(manifest).encode()
        for reference in ("latest", digest(text)):
            self.files[f"/v2/far/manifests/{reference}"] = text

    def add(self, kind: str, blob: bytes) -> dict[str, object]:
        self.files[f"/v2/far/blobs/{digest(blob)}"] = blob
        return {"mediaType": DOCKER + kind, "size": len(blob), "digest": digest(blob)}


class Handler(BaseHTTPRequestHandler):
    server: Registry

    def handle(self) -> None:
        # The engines try TLS first, whose greeting starts with this byte.
        if self.rfile.peek(1)[:1] == b"\x16":
            self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        else:
            super().handle()

    def do_GET(self) -> None:
        self.server.asked.set()
        self.server.may_answer.wait(DEADLINE)
        body = self.server.files.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", MANIFEST)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Docker-Content-Digest", digest(body))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET
