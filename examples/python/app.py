"""A receiver with no webhook code: what arrives here is authentic, and new."""

import json
import os
import sys
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        data = json.dumps(event["data"], separators=(",", ":"))
        sys.stdout.write(f"received {self.headers['Connect-Verified-Id']} {event['type']} {data}\n")
        sys.stdout.flush()
        # Answer once the work is done: after a 2xx, the event does not come again.
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_request(self, code: object = None, size: object = None) -> None:
        """The sidecar logs each delivery."""


if __name__ == "__main__":
    # On loopback, the sidecar is the only way in from the network.
    address = os.environ.get("APP_HOST", "127.0.0.1"), int(os.environ.get("PORT", "3000"))
    ThreadingHTTPServer(address, Receiver).serve_forever()
