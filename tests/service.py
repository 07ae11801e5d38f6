"""Starts `polypd serve` on loopback, and talks to it with requests or over a bare socket."""

import base64
import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import jsonschema
import requests
import yaml
from pictures import decode, encode
from PIL import Image

OPENAPI = yaml.safe_load((Path(__file__).parent.parent / "api" / "openapi.yaml").read_text())
PATIENCE = 60  # seconds; nothing takes this long unless it is broken
WIDTH, HEIGHT = 300, 220  # of the sample: oblong, so that swapped sides show


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def environment(**variables):
    """Of the user's own settings only POLYPD_KERNELS is kept, to imitate another processor."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if "POLYPD_" not in name or name == "POLYPD_KERNELS"
    }
    return inherited | {name: str(value) for name, value in variables.items()}


def template_of(path):
    """The path as the description spells it, or None."""
    patterns = {template: re.sub(r"{\w+}", "[^/]+", template) for template in OPENAPI["paths"]}
    return next((each for each, pattern in patterns.items() if re.fullmatch(pattern, path)), None)


def check_against_openapi(reply, method, path):
    """The status, the headers and the body must be as the description says."""
    described = OPENAPI["paths"][path][method.lower()]["responses"][str(reply.status_code)]
    if "$ref" in described:
        described = OPENAPI["components"]["responses"][described["$ref"].split("/")[-1]]
    for name, header in described.get("headers", {}).items():
        assert name in reply.headers or not header.get("required")
    if reply.status_code == 204:
        return
    schema = described["content"][reply.headers["Content-Type"].split(";")[0]]["schema"]
    if reply.headers["Content-Type"].endswith("json"):
        validator = jsonschema.Draft202012Validator(schema | {"components": OPENAPI["components"]})
        validator.validate(json.loads(reply.content, parse_constant=reject_constant))


def reject_constant(name):
    raise AssertionError(f"{name} is not JSON")


def detail(reply, status):
    assert reply.status_code == status, reply.text
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert reply.json()["status"] == status
    return reply.json()["detail"]


def text(file):
    return base64.b64encode(file).decode()


def map_of(result, name):
    return decode(base64.b64decode(result[name], validate=True))


def mask_of(result):
    return map_of(result, "mask") > 0


def best_sample(service, rendered):
    """The form fields of the rendered frame whose polyp the model finds best."""

    def load(path):
        mask = next((rendered / "masks").glob(f"{path.stem}.*"))
        image = Image.open(path).convert("RGB").resize((WIDTH, HEIGHT))
        truth = Image.open(mask).convert("L").resize((WIDTH, HEIGHT), Image.Resampling.NEAREST)
        return {"image": encode(image, compress_level=1), "ground_truth": encode(truth)}

    def merit(files):
        metrics = service.segment(files=files)["metrics"]
        return metrics["dice"] * (metrics["tp"] > 1000)

    best = max(map(load, sorted((rendered / "images").iterdir())), key=merit)
    assert merit(best) > 0.5
    return best


class Connection(socket.socket):
    """For what no polite client would send."""

    def send_head(self, *headers, line="POST /segment HTTP/1.1"):
        self.sendall("\r\n".join([line, "Host: localhost", *headers, "", ""]).encode())

    def send_last(self, data):
        """The end of the stream arrives together with the data."""
        self.sendall(data, socket.MSG_MORE)
        self.shutdown(socket.SHUT_WR)

    def begin_upload(self, length):
        """Returns once the service has let the request in."""
        self.send_head(f"Content-Length: {length}", "Expect: 100-continue")
        assert self.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"

    def reply(self):
        reply = http.client.HTTPResponse(self)
        reply.begin()
        reply.body = reply.read()
        return reply

    def is_dropped(self):
        with contextlib.suppress(ConnectionError):
            return self.recv(1) == b""
        return True


class Service:
    """A context manager. Leaving it stops the service, which must then exit cleanly."""

    def __init__(self, program, *arguments, **variables):
        self.command = [program, "serve", "--port", "0", *map(str, arguments)]
        self.environment = environment(**variables)
        if "XDG_DATA_HOME" not in variables:
            self.environment.pop("XDG_DATA_HOME", None)
        self.killed = False

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.log_file = stack.enter_context(tempfile.NamedTemporaryFile())
            data_home = stack.enter_context(tempfile.TemporaryDirectory())
            self.data_dir = Path(data_home) / "polypd"  # unless the arguments name another
            self.process = subprocess.Popen(
                self.command,
                stderr=self.log_file,
                env={"XDG_DATA_HOME": data_home} | self.environment,
            )
            stack.callback(self.process.kill)
            scheme, port = self.wait_for_log(r"listening on (https?)://\S+:(\d+)").groups()
            self.port, self.url = int(port), f"{scheme}://127.0.0.1:{port}"
            self.session = stack.enter_context(requests.Session())
            self.session.trust_env = False
            self.cleanup = stack.pop_all()
        return self

    def __exit__(self, *exception):
        with self.cleanup:
            if not self.killed:
                self.process.terminate()
                assert self.process.wait(PATIENCE) == 0, self.log()

    def kill(self):
        self.killed = True
        self.process.kill()
        self.process.wait()

    def log(self):
        return Path(self.log_file.name).read_text()

    def wait_for_log(self, pattern):
        wait_until(lambda: self.process.poll() is not None or re.search(pattern, self.log()))
        found = re.search(pattern, self.log())
        assert found, self.log()
        return found

    def request(self, method, path, **options):
        reply = self.session.request(method, self.url + path, timeout=PATIENCE, **options)
        template = template_of(path)
        if method.lower() in OPENAPI["paths"].get(template, {}):
            check_against_openapi(reply, method, template)
        return reply

    def admin(self, method, path, headers=None, **options):
        """For a service that was given POLYPD_ADMIN_TOKEN. The path is what follows /admin."""
        token = {"Authorization": f"Bearer {self.environment['POLYPD_ADMIN_TOKEN']}"}
        return self.request(method, f"/admin{path}", headers=token | (headers or {}), **options)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, data=None, **options):
        return self.request("POST", "/segment", data=data, **options)

    def segment(self, data=None, **options):
        reply = self.post(data, **options)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def connect(self, receive_buffer=None):
        connection = Connection()
        if receive_buffer:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        connection.settimeout(PATIENCE)
        connection.connect(("127.0.0.1", self.port))
        return connection
