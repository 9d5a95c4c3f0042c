"""Loopback servers: scripted ones in the reply format of vLLM, and `transformers serve`."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import urllib3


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
def serving(respond, chat=None):
    """The server's `requests` lists the headers and body of each that came. `chat` answers chat completions."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.headers, body))
            answer = {"/v1/completions": server.respond, "/v1/chat/completions": chat}.get(self.path)
            reply = answer(body) if answer else Raw(404)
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


@contextmanager
def transformers_serve(model, log):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", model, "--host=127.0.0.1"]
    variables = {**os.environ, "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    with (
        log.open("w") as output,
        subprocess.Popen([*command, f"--port={port}"], env=variables, stdout=output, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + 300
            while not is_up(f"http://127.0.0.1:{port}/health"):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.terminate()


def is_up(url):
    try:
        return urllib3.request("GET", url, retries=False, timeout=5).status == 200
    except urllib3.exceptions.HTTPError:
        return False
