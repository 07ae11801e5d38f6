"""The service as a server: routes, who may call, limits, overload and stopping."""

import contextlib
import gzip
import json
import signal
import subprocess
import time
import uuid

import numpy as np
import pytest
from openapi_spec_validator import validate
from pictures import encode
from service import OPENAPI, PATIENCE, Service, detail, environment, wait_until

MAX_BODY = 4 << 20
TOKEN = "s3cret:with a space"


def noise(width, height, format):
    pixels = np.random.default_rng(1).integers(60, 200, (height, width, 3), np.uint8)
    return encode(pixels, format, quality=75)


def raw_request(body, query=""):
    return f"POST /segment{query} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


@pytest.fixture(scope="module")
def frame():
    return noise(64, 48, "PNG")


@pytest.fixture(scope="module")
def heavy():
    """With every map, it keeps a worker busy for a while, and its reply fills a socket."""
    return raw_request(noise(2000, 1500, "JPEG"), "?include=overlay,depth")


@pytest.fixture(scope="module")
def service(program):
    with Service(program, "--max-body", "4MiB") as running:
        yield running


def test_the_description_is_valid_and_is_what_is_served(service):
    validate(OPENAPI)
    assert service.get("/openapi.json").json() == OPENAPI
    index = service.get("/").json()
    assert index["version"] == OPENAPI["info"]["version"]
    described = {f"{m.upper()} {path}" for path, item in OPENAPI["paths"].items() for m in item}
    assert {*index["routes"], "GET /"} == described


@pytest.mark.parametrize("path", ["/", "/livez", "/readyz", "/models", "/openapi.json"])
def test_head_is_get_without_the_body(service, path):
    got, head = service.get(path), service.request("HEAD", path)
    assert got.status_code == head.status_code == 200
    assert (head.content, int(head.headers["Content-Length"])) == (b"", len(got.content))


def test_every_reply_is_marked(service, frame):
    replies = [service.get("/livez"), service.get("/none"), service.post(frame), service.post(b"x")]
    assert len({uuid.UUID(reply.headers["X-Request-Id"]) for reply in replies}) == len(replies)
    for reply in replies:
        assert reply.headers["Cache-Control"] == "no-store"
        assert reply.headers["X-Content-Type-Options"] == "nosniff"


def test_wrong_paths_and_methods(service, frame):
    assert "/segment/all" in detail(service.get("/segment/all"), 404)
    assert "/?" in detail(service.get("/%ff"), 404)
    for method, path, allowed in [("GET", "/segment", "POST"), ("PUT", "/models", "GET, HEAD")]:
        reply = service.request(method, path, data=frame)
        assert method in detail(reply, 405)
        assert reply.headers["Allow"] == allowed


def test_a_connection_outlives_errors(service, frame):
    with service.connect() as connection:
        for line, body, status in [
            ("GET /none", b"", 404),
            ("POST /segment", b"junk", 415),
            ("POST /segment", frame, 200),
            ("GET /livez", b"ignored", 200),
        ]:
            connection.send_head(f"Content-Length: {len(body)}", line=f"{line} HTTP/1.1")
            connection.sendall(body)
            assert connection.reply().status == status


@pytest.mark.parametrize("version", [b"HTTP/1.0", b"HTTP/1.1"])
def test_a_caller_that_shuts_its_sending_half_gets_its_reply(service, frame, version):
    """libmicrohttpd treats its oldest connection differently, so there is an older one."""
    with service.connect(), service.connect() as connection:
        connection.send_last(raw_request(frame).replace(b"HTTP/1.1", version, 1))
        assert connection.reply().status == 200


def test_a_dropped_upload_is_noticed_before_any_timeout(program, frame):
    with Service(program, "--timeout-seconds", 1000) as service:
        for missing in [1, len(frame)] * 5:
            with service.connect() as connection:
                connection.send_last(raw_request(frame)[:-missing])
                assert connection.is_dropped()


def test_pipelined_requests_are_all_answered(service, frame):
    with service.connect() as connection, connection.makefile("rb") as replies:
        connection.sendall(raw_request(frame) * 3)
        connection.send_head("Connection: close", line="GET /livez HTTP/1.1")
        assert replies.read().count(b"HTTP/1.1 200 OK") == 4


@pytest.mark.parametrize(
    "headers",
    [
        ["Transfer-Encoding: gzip"],
        ["Transfer-Encoding: chunked", "Content-Length: 5"],
        ["Content-Length: 0", "Content-Length: 5"],
        ["Content-Length : 5"],
    ],
)
def test_a_body_whose_end_is_unclear_ends_the_connection(service, headers):
    with service.connect() as connection:
        connection.send_head(*headers)
        reply = connection.reply()
        assert reply.status == 400
        assert b"Content-Length" in reply.body
        assert connection.is_dropped()


def test_a_compressed_body_is_refused_by_name(service, frame):
    reply = service.post(gzip.compress(frame), headers={"Content-Encoding": "gzip"})
    assert "gzip" in detail(reply, 415)


@pytest.mark.parametrize("wrap", [bytes, lambda body: iter([body])], ids=["length", "chunked"])
def test_one_byte_over_the_limit_is_a_logged_413(service, frame, wrap):
    assert service.segment(wrap(frame.ljust(MAX_BODY, b"\0")))["width"] == 64
    reply = service.post(wrap(frame.ljust(MAX_BODY + 1, b"\0")))
    assert f"{MAX_BODY} bytes (--max-body)" in detail(reply, 413)
    service.wait_for_log(f"{reply.headers['X-Request-Id']}: 413 .*{MAX_BODY}")


def test_a_413_reaches_those_who_wait_and_those_who_send_on(service):
    for body in [b"", bytes(8 * MAX_BODY)]:
        with service.connect() as connection:
            connection.send_head(f"Content-Length: {8 * MAX_BODY}")
            connection.sendall(body)
            assert connection.reply().status == 413


def test_bodies_share_a_budget_that_dropped_uploads_give_back(service, frame):
    largest = frame.ljust(MAX_BODY, b"\0")
    with contextlib.ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(service.connect()).begin_upload(MAX_BODY)
        assert service.post(largest).ok  # a length that is only announced costs nothing
        for _ in range(100):  # four are enough, unless they crowd each other out as they grow
            stack.enter_context(service.connect()).sendall(raw_request(largest)[:-1])
            if not (reply := service.post(frame)).ok:
                break
        assert f"{4 * MAX_BODY} bytes" in detail(reply, 503)
        assert service.get("/readyz").ok
    wait_until(lambda: service.post(largest).ok)


def test_idle_connections_block_nobody(service, frame):
    with contextlib.ExitStack() as stack:
        for _ in range(500):
            stack.enter_context(service.connect()).sendall(b"POST /segm")
        assert service.segment(frame)["width"] == 64


def test_slow_senders_and_readers_are_dropped(program, frame, heavy):
    with Service(program, "--timeout-seconds", 0.6, "--drain-seconds", 1000) as service:
        for start in [b"POST /segment HTTP/1.1\r\nX: ", heavy[:-1000]]:
            with service.connect() as connection, pytest.raises(ConnectionError):
                connection.sendall(start)
                for _ in range(200):  # never silent for long
                    connection.sendall(b"x")
                    time.sleep(0.02)

        with service.connect(receive_buffer=4096) as connection:
            connection.sendall(heavy)
            assert connection.recv(12) == b"HTTP/1.1 200"
            service.process.terminate()
            service.process.wait(PATIENCE)  # it drains until the reader has been dropped


def overfill(service, stack, request, count):
    """Completes the requests together, and returns once the service has had to refuse one."""
    connections = [stack.enter_context(service.connect()) for _ in range(count)]
    for piece in [request[:-1], request[-1:]]:
        for connection in connections:
            connection.sendall(piece)
    service.wait_for_log("503 the queue is full")
    return connections


def test_a_full_queue_is_a_503_while_probes_answer(program, heavy):
    with Service(program, "--threads", 1, "--queue", 1) as service, contextlib.ExitStack() as stack:
        connections = overfill(service, stack, heavy, 4)
        assert service.get("/readyz").ok
        replies = sorted((each.reply() for each in connections), key=lambda reply: reply.status)
    assert [reply.status for reply in replies] == [200, 200, 503, 503]
    assert replies[-1].headers["Retry-After"] == "1"
    assert "--queue" in json.loads(replies[-1].body)["detail"]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_stopping_finishes_what_has_begun(program, frame, stop):
    with Service(program) as service, service.connect() as probe, service.connect() as upload:
        upload.begin_upload(len(frame))
        service.process.send_signal(stop)
        service.wait_for_log("stopping: 1 requests")
        with pytest.raises(ConnectionRefusedError):
            service.connect()
        probe.send_head(line="GET /readyz HTTP/1.1")
        assert probe.reply().status == 503

        upload.sendall(frame)
        reply = upload.reply()
        assert (reply.status, reply.headers["Connection"]) == (200, "close")
        assert service.process.wait(10) == 0


def test_stopping_gives_up_at_the_deadline(program, heavy):
    arguments = ["--threads", 1, "--queue", 4, "--drain-seconds", 0]
    with Service(program, *arguments) as service, contextlib.ExitStack() as stack:
        stalled = stack.enter_context(service.connect())
        stalled.begin_upload(100)
        connections = overfill(service, stack, heavy, 6)
        service.process.terminate()
        assert service.process.wait(10) == 0
        assert stalled.is_dropped()
        assert any(b"is stopping" in connection.recv(1000) for connection in connections)
        assert "giving up on" in service.log()


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:8080", 200),
        ("LOCALHOST", 200),
        ("127.0.0.1", 200),
        ("[::1]:8080", 200),
        ("polyps.example", 403),
        ("localhost.polyps.example", 403),
        ("127.0.0.1.polyps.example", 403),
    ],
)
def test_without_a_token_the_host_must_be_this_machine(service, frame, host, status):
    headers = {"Host": host}
    assert service.post(frame, headers=headers).status_code == status
    assert service.get("/models", headers=headers).status_code == status
    assert service.get("/readyz", headers=headers).ok


def test_anonymous_callers_can_be_allowed(program, frame):
    with Service(program, POLYPD_ALLOW_ANONYMOUS="true") as service:
        assert service.post(frame, headers={"Host": "polyps.example"}).ok


@pytest.mark.parametrize("variable", ["POLYPD_TOKEN", "POLYPD_TOKEN_FILE"])
def test_a_token_guards_inference_but_not_probes(program, tmp_path, frame, variable):
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n", encoding="utf-8")
    value = tmp_path / "token" if variable.endswith("FILE") else TOKEN
    with Service(program, **{variable: value}) as service:
        headers = {"Authorization": f"bearer {TOKEN}", "Host": "polyps.example"}
        assert service.post(frame, headers=headers).ok
        assert service.post(frame, auth=("anyone", TOKEN)).ok
        assert service.get("/livez").ok and service.get("/readyz").ok

        assert "missing" in detail(service.get("/models"), 401)
        assert "Bearer" in service.post(frame).headers["WWW-Authenticate"]
        assert "wrong" in detail(service.post(frame, auth=(TOKEN, "")), 401)
        for wrong in [f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}x", TOKEN, "Bearer", "Basic !"]:
            assert "wrong" in detail(service.post(frame, headers={"Authorization": wrong}), 401)
        assert "s3cret" not in service.log()


def test_the_log_holds_nothing_that_a_caller_sent(service, frame):
    service.get("/Jane_Doe.png")
    service.post(frame, params={"Jane_Doe": "1"})
    service.post(frame, params={"model": "Jane_Doe"})
    service.post(files={"image": ("Jane_Doe.png", frame)})
    service.post(files={"image": ("Jane_Doe.png", b"Jane_Doe")})
    service.post(b'{"image": Jane_Doe}')
    assert "Jane" not in service.log()


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["--host", "0.0.0.0"], {}, "--allow-anonymous"),
        ([], {"POLYPD_TOKEN_FILE": "/dev/null"}, "POLYPD_TOKEN_FILE"),
        ([], {"POLYPD_TOKEN": "a", "POLYPD_TOKEN_FILE": "b"}, "not both"),
        (["--tls-cert", "cert.pem"], {}, "--tls-key"),
        ([], {"POLYPD_MAX_BODY": "lots"}, "POLYPD_MAX_BODY"),
    ],
)
def test_unsafe_or_unclear_settings_stop_the_start(polypd, arguments, variables, cause):
    result = polypd("serve", "--port", 0, *arguments, code=2, env=environment(**variables))
    assert cause in result.stderr


def test_the_variable_that_kubernetes_sets_is_not_a_port(program):
    with Service(program, POLYPD_PORT="tcp://127.0.0.1:8080") as service:
        assert service.get("/readyz").ok


def test_a_taken_port_is_named(polypd, service):
    assert f"port {service.port}" in polypd("serve", "--port", service.port, code=1).stderr


def test_cors_is_off_until_an_origin_is_named(program, service, frame):
    asking = {"Origin": "https://app.example", "Access-Control-Request-Method": "POST"}
    assert service.request("OPTIONS", "/segment", headers=asking).status_code == 405
    assert "Access-Control-Allow-Origin" not in service.post(frame, headers=asking).headers

    origins = "https://other.example, https://app.example/"
    with Service(program, "--cors-origin", origins, POLYPD_TOKEN=TOKEN) as named:
        preflight = named.request("OPTIONS", "/segment", headers=asking)
        assert preflight.status_code == 204
        assert preflight.headers["Access-Control-Allow-Methods"] == "POST"
        assert "Authorization" in preflight.headers["Access-Control-Allow-Headers"]
        for reply in [preflight, named.post(frame, headers=asking)]:
            assert reply.headers["Access-Control-Allow-Origin"] == "https://app.example"
        other = named.get("/livez", headers={"Origin": "https://app.example.org"})
        assert "Access-Control-Allow-Origin" not in other.headers


def test_https(program, polypd, tmp_path, frame):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test"
    options = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*command.split(), *options], check=True, capture_output=True)
    with Service(program, "--tls-cert", cert, "--tls-key", key) as service:
        assert service.url.startswith("https:")
        assert service.segment(frame, verify=cert)["width"] == 64
    swapped = polypd("serve", "--port", 0, "--tls-cert", key, "--tls-key", cert, code=1)
    assert "PEM" in swapped.stderr
