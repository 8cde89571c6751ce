"""A server with a thread for each connection, which computes for a few
milliseconds on each request. It prints its address and ends with its input."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Long division holds the interpreter's lock, and its speed hardly depends on what
# else the host runs.
DIVIDEND = 7**30_000
ITERATIONS = 400


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    # Otherwise the body waits 40 ms for the headers to be acknowledged.
    disable_nagle_algorithm = True

    def do_GET(self):
        body = str(sum(DIVIDEND % (i + 1000) for i in range(ITERATIONS))).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(request, client_address)


server = Server(("127.0.0.1", 0), Handler)
print(f"127.0.0.1:{server.server_port}", flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.stdin.read()
