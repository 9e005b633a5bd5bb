"""An API to try the workflow on: `python sample_api.py [PORT]`. It gains an item every ten seconds."""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

PAGE_SIZE = 10
STARTED = time.monotonic()


def answer(path: str, page: int) -> object:
    ids = range(23 + int(time.monotonic() - STARTED) // 10, 0, -1)
    if path == "/items":
        items = [{"id": id} for id in ids[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]]
        return {"items": items, "next_page": page + 1 if page * PAGE_SIZE < len(ids) else None}
    id = path.removeprefix("/items/")
    return {
        "title": f"Story {id}",
        "summary": f"What story {id} is about.",
        "url": f"https://news.example/{id}",
    }


class NewsHandler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        address = urlsplit(self.path)
        page = int(parse_qs(address.query).get("page", ["1"])[0])
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer(address.path, page)).encode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8765), NewsHandler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
