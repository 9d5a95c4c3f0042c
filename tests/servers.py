"""Loopback servers that speak the completions API, in the reply format of vLLM."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Raw:
    """A reply given byte for byte. `body` is bytes, or yields them."""

    def __init__(self, status, body=b"", **headers):
        self.status, self.body, self.headers = status, body, headers


def prompts_of(body):
    return body["prompt"] if isinstance(body["prompt"], list) else [body["prompt"]]


def each(choice):
    """Answers a request prompt by prompt. Choices come last first, as only their index is binding."""

    def respond(body):
        made = [choice(prompt) for prompt in prompts_of(body)]
        made = [{"text": one} if isinstance(one, str) else one for one in made]
        return {"choices": [{"index": index, **one} for index, one in enumerate(made)][::-1]}

    return respond


@contextmanager
def serving(respond):
    """The server's `requests` lists the headers and body of each that came."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.headers, body))
            reply = server.respond(body) if self.path == "/v1/completions" else Raw(404)
            reply = reply if isinstance(reply, Raw) else Raw(200, json.dumps(reply).encode())
            with suppress(ConnectionError):  # the client gave up
                self.send_response(reply.status)
                for name, value in reply.headers.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                for piece in [reply.body] if isinstance(reply.body, bytes) else reply.body:
                    self.wfile.write(piece)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        server.url, server.respond, server.requests = f"http://127.0.0.1:{server.server_port}/v1", respond, []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
