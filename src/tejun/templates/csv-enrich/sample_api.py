"""An API to try the workflow on: `python sample_api.py [PORT]`. It knows every `.example` domain."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit
from zlib import crc32


class CompanyHandler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        domain = parse_qs(urlsplit(self.path).query).get("q", [""])[0]
        known, number = domain.endswith(".example"), crc32(domain.encode())
        facts = {"employees": number % 500 + 1, "founded": 1950 + number % 70}
        self.send_response(200 if known else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(facts if known else {"message": "unknown domain"}).encode())


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8766), CompanyHandler)
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
