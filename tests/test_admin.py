"""The admin token, the audit log, the data directory and the routes for models."""

import json
import os
import resource
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
import weight_files
from admin import TOKEN, training
from service import OPENAPI, PATIENCE, Service, detail, environment, wait_until

ADMIN_ROUTES = [
    (method.upper(), path.format(name="tiny", id="0"))
    for path, item in OPENAPI["paths"].items()
    for method in item
    if path.startswith("/admin")
]


@pytest.fixture
def service(small_site, tmp_path):
    with small_site.service(tmp_path / "data") as running:
        yield running


@pytest.fixture(scope="module")
def other_weights(small_site, tmp_path_factory):
    """A model that finds other masks than `tiny` does."""
    tensors, metadata = weight_files.read(small_site.tiny)
    tensors = {name: values * 1.5 for name, values in tensors.items()}
    path = tmp_path_factory.mktemp("other") / "other.safetensors"
    return weight_files.write(path, tensors, metadata).read_bytes()


def audit_log(service):
    return [json.loads(line) for line in (service.store / "audit.log").read_text().splitlines()]


def bearing(token):
    return {"Authorization": f"Bearer {token}"}


def names_of(service):
    return [model["name"] for model in service.get("/models").json()["models"]]


def test_every_admin_route_needs_the_admin_token(small_site, tmp_path):
    with small_site.service(tmp_path / "data", POLYPD_TOKEN="for-frames") as service:
        before = service.files()
        assert len(ADMIN_ROUTES) >= 15
        for method, path in ADMIN_ROUTES:
            assert "missing" in detail(service.request(method, path), 401)
            assert "wrong" in detail(service.request(method, path, headers=bearing("no")), 401)
            assert "wrong" in detail(service.request(method, path, auth=("me", TOKEN)), 401)
            refused = service.request(method, path, headers=bearing("for-frames"))
            assert "needs the admin token" in detail(refused, 403)
        assert service.files() == before
        assert service.get("/models", headers=bearing(TOKEN)).status_code == 200
        assert audit_log(service)[0]["status"] == 401
        for secret in (TOKEN, "for-frames"):
            assert secret not in service.log() + (service.store / "audit.log").read_text()


def test_a_token_is_made_once_and_kept_private(small_site, tmp_path):
    data_dir = tmp_path / "new" / "data"
    tokens = []
    for _ in range(2):
        with Service(small_site.program, "--model", small_site.tiny, "--data-dir", data_dir) as s:
            tokens.append((data_dir / "admin-token").read_text().strip())
            assert s.get("/admin/jobs", headers=bearing(tokens[-1])).json() == {"jobs": []}
            assert tokens[-1] not in s.log()
    assert tokens[0] == tokens[1] and len(tokens[0]) == 64
    assert data_dir.stat().st_mode & 0o777 == 0o700
    for name in ("admin-token", "audit.log"):
        assert (data_dir / name).stat().st_mode & 0o777 == 0o600


def test_no_admin_stores_nothing(small_site, tmp_path):
    arguments = ("--model", small_site.tiny, "--no-admin", "--data-dir", tmp_path / "data")
    with Service(small_site.program, *arguments, POLYPD_ADMIN_TOKEN=TOKEN) as service:
        assert "--no-admin" in detail(service.admin("GET", "/jobs"), 404)
        assert "admin" not in service.get("/").text
        service.segment(small_site.frame)
    assert not (tmp_path / "data").exists()


def test_one_service_owns_a_data_directory(small_site, polypd, service):
    arguments = ("serve", "--port", 0, "--model", small_site.tiny, "--data-dir", service.store)
    assert "another service is using" in polypd(*arguments, code=1, env=environment()).stderr


def test_frames_are_served_without_the_default_data_directory(small_site, tmp_path):
    with Service(small_site.program, "--model", small_site.tiny) as first:
        home = first.data_dir.parent
        with Service(small_site.program, "--model", small_site.tiny, XDG_DATA_HOME=home) as second:
            assert "admin routes are off: another service is using" in second.log()
            second.segment(small_site.frame)


def test_a_model_is_uploaded_listed_downloaded_and_deleted(small_site, service, other_weights):
    added = service.expect(201, "PUT", "/models/other", data=other_weights)
    assert (
        service.segment(small_site.frame, params={"model": "other"})["model_version"]
        == (added["version"])
    )
    listed = service.expect(200, "GET", "/models")
    assert listed["default"] == "tiny" and listed["models"][1] == added
    assert added["provenance"]["run"]["data"]["frames"] == 12
    assert service.expect(200, "GET", "/models/other").content == other_weights
    assert service.expect(200, "GET", "/models/tiny").content == small_site.tiny.read_bytes()

    assert "already" in detail(service.admin("PUT", "/models/other", data=other_weights), 409)
    assert "already" in detail(service.admin("PUT", "/models/tiny", data=other_weights), 409)
    assert "default" in detail(service.admin("DELETE", "/models/tiny"), 409)
    service.expect(204, "DELETE", "/models/other")
    assert "no model" in detail(service.admin("DELETE", "/models/other"), 404)
    assert names_of(service) == ["tiny"] and not list((service.store / "models").iterdir())

    entries = [(each["method"], each["status"], each.get("deed")) for each in audit_log(service)]
    version = added["version"]
    assert entries[:2] == [
        ("PUT", 201, f"added version {version}"),
        ("GET", 200, f"sent version {version}"),
    ]
    assert ("DELETE", 204, f"deleted version {version}") in entries
    assert {each["caller"] for each in audit_log(service)} == {"127.0.0.1"}


def test_a_bad_upload_changes_nothing(small_site, service, other_weights, tmp_path):
    tensors, metadata = weight_files.read(small_site.tiny)
    newer = weight_files.write(tmp_path / "newer", tensors, metadata | {"format_version": "99"})
    flipped = bytearray(other_weights)
    flipped[-1000] ^= 1
    before = service.files()
    for name, body, status, cause in [
        ("cut", other_weights[:-1000], 422, "cut short"),
        ("flipped", bytes(flipped), 422, "damaged"),
        ("frame", small_site.frame, 415, "the weight file"),
        ("empty", b"", 415, "empty"),
        ("newer", newer.read_bytes(), 415, "format version 99 is from a newer polypd"),
        (".hidden", b"x", 400, "cannot name a model"),
        ("a%20b", b"x", 400, "cannot name a model"),
        ("x.safetensors", b"x", 400, "leave .safetensors out"),
    ]:
        said = detail(service.admin("PUT", f"/models/{name}", data=body), status)
        assert cause in said and str(service.store) not in said
    assert service.files() == before and names_of(service) == ["tiny"]


def test_a_full_disk_refuses_changes_and_serves_on(small_site, service, other_weights):
    service.expect(201, "PUT", "/models/other", data=other_weights)
    before = service.files()
    limits = resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    detail(service.admin("PUT", "/models/third", data=other_weights), 507)
    assert audit_log(service)[-1]["status"] == 507
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (1, limits[1]))
    detail(service.admin("PUT", "/default-model", json={"name": "other"}), 507)
    assert service.segment(small_site.frame)["model"] == "tiny"
    assert service.files() == before

    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, limits)
    service.expect(201, "PUT", "/models/third", data=other_weights)


def test_a_full_disk_leaves_the_audit_log_whole(service):
    for _ in range(20):  # until it is far longer than the service's log, which has the same limit
        service.expect(404, "DELETE", "/models/absent")
    room = (service.store / "audit.log").stat().st_size + 10
    for size in (room, resource.RLIM_INFINITY):
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
        service.expect(404, "DELETE", f"/models/{size}")
    assert [each["path"] for each in audit_log(service)[20:]] == [f"/admin/models/{size}"]
    assert f"/admin/models/{room}" in service.log()


def test_the_default_is_switched_rolled_back_and_remembered(
    small_site, polypd, tmp_path, other_weights
):
    data_dir = tmp_path / "data"
    with small_site.service(data_dir) as service:
        service.expect(201, "PUT", "/models/other", data=other_weights)
        assert service.expect(200, "GET", "/default-model")["previous"] is None
        assert "no model" in detail(service.admin("PUT", "/default-model", json={"name": "x"}), 404)
        assert "must be" in detail(service.admin("PUT", "/default-model", json={"name": 1}), 400)
        for _ in range(2):
            choice = service.expect(200, "PUT", "/default-model", json={"name": "other"})
            assert (choice["name"], choice["previous"]) == ("other", "tiny")
        assert "operator" in detail(service.admin("DELETE", "/models/tiny"), 409)
        service.kill()

    polypd(*service.command[1:], "--model", "misspelt", code=1, env=service.environment)
    with small_site.service(data_dir) as service:
        assert service.segment(small_site.frame)["model"] == "other"
        previous = service.expect(200, "GET", "/default-model")["previous"]
        service.expect(200, "PUT", "/default-model", json={"name": previous})
        assert service.segment(small_site.frame)["model"] == "tiny"

    with small_site.service(data_dir, "--model", "other") as service:  # the later decision
        assert service.segment(small_site.frame)["model"] == "other"


def test_the_default_is_switched_while_a_job_is_being_checked(service, other_weights):
    service.expect(201, "PUT", "/models/other", data=other_weights)
    os.mkfifo(manifest := service.store / "datasets" / "mine" / ".polypd-dataset.json")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(service.admin, "POST", "/jobs", json=training())
        with manifest.open("w"):  # the check is reading it, and waits until it is closed
            service.expect(200, "PUT", "/default-model", json={"name": "other"})
        detail(asking.result(), 422)


def test_a_model_given_by_its_file_can_be_rolled_back_to(small_site, tmp_path, other_weights):
    (file := tmp_path / "other.safetensors").write_bytes(other_weights)
    for default, choice in [("other", "tiny"), ("tiny", "other"), ("other", "other")]:
        with small_site.service(tmp_path / "data", POLYPD_MODEL=file) as service:
            assert service.segment(small_site.frame)["model"] == default
            service.expect(200, "PUT", "/default-model", json={"name": choice})
            assert sorted(names_of(service)) == ["other", "tiny"]


def test_a_choice_outlives_a_change_of_the_usual_default(small_site, tmp_path):
    (models := tmp_path / "models").mkdir()
    arguments = ("--data-dir", tmp_path / "data", "--models-dir", models)
    for newest in ("polyp-fast", "polyp"):
        (models / f"{newest}.safetensors").symlink_to(small_site.tiny)
        with Service(small_site.program, *arguments, POLYPD_ADMIN_TOKEN=TOKEN) as service:
            assert service.segment(small_site.frame)["model"] == "polyp-fast"
            choice = service.admin("PUT", "/default-model", json={"name": "polyp-fast"})
            assert choice.json()["previous"] is None


def test_a_damaged_stored_model_never_gives_way_to_another(
    small_site, polypd, tmp_path, other_weights
):
    data_dir = tmp_path / "data"
    with small_site.service(data_dir) as service:
        service.expect(201, "PUT", "/models/other", data=other_weights)
        service.expect(200, "PUT", "/default-model", json={"name": "other"})
    (data_dir / "models" / "other.safetensors").write_bytes(other_weights[:-1])
    refusal = polypd(*service.command[1:], code=1, env=service.environment).stderr
    assert "other was made the default" in refusal and "cut short" in refusal

    (data_dir / "default-model.json").unlink()
    with small_site.service(data_dir) as service:
        assert "not serving other" in service.log()
        service.expect(204, "DELETE", "/models/other")
        service.expect(201, "PUT", "/models/other", data=other_weights)


def test_switching_models_under_load_fails_no_request(small_site, tmp_path, other_weights):
    answers, done = [], threading.Event()

    def load(url):
        with requests.Session() as session:
            session.trust_env = False
            while not done.is_set():
                reply = session.post(
                    f"{url}/segment?include=probability", small_site.frame, timeout=PATIENCE
                )
                answers.append(reply.json())

    with (
        small_site.service(tmp_path / "data", "--threads", 2) as service,
        ThreadPoolExecutor() as pool,
    ):
        clients = [pool.submit(load, service.url) for _ in range(3)]
        try:
            for switch in range(50):
                name = "tiny" if switch % 2 else "other"
                if switch % 10 == 0:
                    service.expect(201, "PUT", "/models/other", data=other_weights)
                service.expect(200, "PUT", "/default-model", json={"name": name})
                if switch % 10 == 9:  # while frames may still be under way on it
                    service.expect(204, "DELETE", "/models/other")
                seen = len(answers)
                wait_until(lambda: any(each.get("model") == name for each in answers[seen:]))  # noqa: B023
        finally:
            done.set()
        for client in clients:
            client.result()

    assert all("mask" in each for each in answers)
    distinct = {(each["model"], each["model_version"], each["probability"]) for each in answers}
    assert len(distinct) == len({probability for *_, probability in distinct}) == 2
