"""/admin/datasets: what an upload stores, what it refuses, and that a refusal changes nothing."""

import gzip
import io
import json
import os
import resource
import shutil
import subprocess
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from admin import TOKEN, endless
from exports import EMPTY, FRAME, WRITERS, annotation, brush, task, write_dataset
from pictures import disc, encode, truncated, write
from service import Service, detail, wait_until

LIMIT = 8 << 20
MASK = encode(np.uint8(255) * disc())
PAIR = {"images/1.jpg": FRAME, "masks/1.png": MASK}
NOISE = np.random.default_rng(1).bytes(3 << 20)


def start(site, *arguments):
    model = "--models-dir", site.models, "--model", "tiny"
    return Service(site.program, *model, *arguments, POLYPD_ADMIN_TOKEN=TOKEN, LC_ALL="C")


@pytest.fixture(scope="module")
def running(small_site):
    with start(small_site, "--max-dataset", LIMIT, "--max-body", "1M") as service:
        yield service


@pytest.fixture
def service(running):
    """Without data sets, and with nothing left over afterwards."""
    yield running
    assert not leftovers(running)
    for name in names(running):
        assert running.admin("DELETE", f"/datasets/{name}").status_code == 204
    assert not leftovers(running) and not any((running.data_dir / "datasets").iterdir())


def leftovers(service):
    return list((service.data_dir / ".polypd-scratch").iterdir())


def names(service):
    return [each["name"] for each in service.admin("GET", "/datasets").json()["datasets"]]


def put(service, body, name="mine", **query):
    return service.admin("PUT", f"/datasets/{name}", data=body, params=query)


def stored(service, body, name="mine", **query):
    reply = put(service, body, name, **query)
    assert reply.status_code == 201, reply.text
    return reply.json()


def refusal(service, body, status=422, **query):
    reply = put(service, body, **query)
    message = detail(reply, status)
    assert names(service) == [] and str(service.data_dir) not in reply.text
    return "\n".join(reply.json().get("problems", [message]))


def counts(description):
    return [description[count] for count in ("frames", "pairs", "polyp_free", "depth_maps")]


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(body := io.BytesIO(), "w", compression) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return body.getvalue()


def tarred(files, *others, compression="", **options):
    with tarfile.open(None, f"w:{compression}", body := io.BytesIO(), **options) as archive:
        for name, contents in files.items():
            archive.addfile(entry(name, size=len(contents)), io.BytesIO(contents))
        for other in others:
            archive.addfile(other)
    return body.getvalue()


def entry(name, **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member


def contents_of(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def flipped(body, place):
    return body[:place] + bytes([body[place] ^ 1]) + body[place + 1 :]


def dice_of(polypd, service, masks, folder, name="mine"):
    """As a job would read the stored data set: with no options."""
    for stem, mask in masks.items():
        write(folder / f"{stem}.png", encode(np.uint8(255) * mask))
    dataset = service.data_dir / "datasets" / name
    result = polypd("evaluate", dataset, "--predictions", folder, "--json")
    return json.loads(result.stdout)["datasets"][0]["dice"]


def test_a_data_set_is_stored_listed_and_deleted(service):
    depth = encode(np.full(EMPTY.shape, 900, np.uint16))
    files = PAIR | {"images/2.jpg": FRAME, "masks/2.png": encode(EMPTY)}
    files |= {"depth/1.png": depth, "depth/2.png": depth}
    reply = put(service, zipped(files))
    assert reply.status_code == 201 and reply.headers["Location"] == "/admin/datasets/mine"
    assert counts(reply.json()) == [2, 2, 1, 2]
    assert reply.json()["bytes"] == sum(map(len, files.values()))
    assert contents_of(service.data_dir / "datasets" / "mine").items() > files.items()
    assert service.admin("GET", "/datasets/mine").json() == reply.json()

    assert "delete it first" in detail(put(service, zipped(PAIR)), 409)
    assert service.admin("GET", "/datasets/mine").json() == reply.json()
    stored(service, zipped(PAIR), "another")
    assert names(service) == ["another", "mine"]

    assert service.admin("DELETE", "/datasets/mine").status_code == 204
    for method in ("GET", "DELETE"):
        assert "no data set called mine" in detail(service.admin(method, "/datasets/mine"), 404)
    assert names(service) == ["another"]


@pytest.mark.parametrize("format", WRITERS)
def test_every_format_goes_through_the_one_reader(polypd, service, tmp_path, format):
    masks = {"1": disc(), "2": disc(x=40), "3": EMPTY}
    write_dataset(format, tmp_path / "sent" / "Desktop" / "study", masks)
    litter = {"__MACOSX/Desktop/._study": b"?", "Desktop/.DS_Store": b"?", "README.txt": b"?"}
    description = stored(service, zipped(contents_of(tmp_path / "sent") | litter))
    assert description["format"] == format and counts(description) == [3, 3, 1, 0]
    subset = "default/" if format == "coco" else ""
    masks = {subset + name: mask for name, mask in masks.items()}
    assert dice_of(polypd, service, masks, tmp_path / "maps") == 1


def test_a_label_studio_export_keeps_submitted_work_alone(service):
    skipped = task("3.jpg", annotations=[annotation(was_cancelled=True)])
    tasks = [task("/data/upload/7/64d5510d-1.jpg", brush(disc())), task("2.jpg"), skipped]
    export = {"export.json": json.dumps(tasks)}
    assert "holds no frames" in refusal(service, zipped(export))
    description = stored(service, zipped(export | {f"scope/{n}.jpg": FRAME for n in (1, 2, 3)}))
    assert counts(description) == [2, 2, 1, 0] and "1 of 3 tasks" in description["warnings"][0]


def test_a_choice_of_label_or_foreground_stays_with_the_data_set(polypd, service, tmp_path):
    polyp, snare = disc(), disc(x=50)
    tasks = [task("1.jpg", brush(polyp), brush(snare, "Snare"))]
    export = zipped({"export.json": json.dumps(tasks), "images/1.jpg": FRAME})
    classes = zipped(PAIR | {"masks/1.png": encode(np.uint8(2 * polyp + snare))})
    assert "set label" in refusal(service, export)
    assert "set foreground" in refusal(service, classes)

    assert stored(service, export, "drawn", label="polyp")["label"] == "polyp"
    assert stored(service, classes, "indexed", foreground=2)["foreground"] == "2"
    for name in ("drawn", "indexed"):
        assert dice_of(polypd, service, {"1": polyp}, tmp_path, name) == 1


def test_frames_alone_must_be_meant(service):
    body = zipped({"video-1/1.jpg": FRAME, "video-2/1.jpg": FRAME})
    assert "the archive is not a data set" in refusal(service, body)
    assert counts(stored(service, body, unlabelled="true")) == [2, 0, 0, 0]


GERMAN = {"images/Müller.jpg": FRAME, "masks/Müller.png": MASK}
UNMARKED = {name.replace("ü", "@@"): contents for name, contents in GERMAN.items()}
PACKINGS = {
    "zip": lambda: zipped(GERMAN),
    "stored zip": lambda: zipped(GERMAN, zipfile.ZIP_STORED),
    "zip of macOS": lambda: zipped(UNMARKED).replace(b"M@@", "Mü".encode()),
    "zip of Explorer": lambda: zipped(
        {n.replace("@@", "@"): c for n, c in UNMARKED.items()}
    ).replace(b"M@l", "Mül".encode("cp437")),
    "zip of PowerShell": lambda: zipped({n.replace("/", "\\"): c for n, c in GERMAN.items()}),
    "GNU tar": lambda: tarred(GERMAN, format=tarfile.GNU_FORMAT),
    "tar of a dot": lambda: tarred(
        {f"./{n}": c for n, c in GERMAN.items()}, entry("./", type=tarfile.DIRTYPE)
    ),
    "tar.gz": lambda: tarred(GERMAN, compression="gz"),
    "tar.bz2": lambda: tarred(GERMAN, compression="bz2"),
    "tar.xz": lambda: tarred(GERMAN, compression="xz"),
    "chunked": lambda: iter([tarred(GERMAN | {"notes": NOISE})]),
}


@pytest.mark.parametrize("packing", PACKINGS)
def test_archives_as_people_make_them(service, packing):
    stored(service, PACKINGS[packing]())
    assert contents_of(service.data_dir / "datasets" / "mine").items() > GERMAN.items()


def test_curl_sends_more_than_max_body_and_every_byte_arrives(service, tmp_path):
    archive = write(tmp_path / "set.zip", zipped(PAIR | {"notes": NOISE}))
    command = ["curl", "-fsS", "--noproxy", "*", "-T", archive, "-H", "@-"]
    url, token = f"{service.url}/admin/datasets/mine", f"Authorization: Bearer {TOKEN}"
    subprocess.run([*command, url], input=token.encode(), check=True, capture_output=True)
    assert (service.data_dir / "datasets" / "mine" / "notes").read_bytes() == NOISE


def test_every_bad_file_is_named_at_once(service):
    files = {f"images/{number}.jpg": FRAME for number in range(1, 30)}
    files |= {f"masks/{number}.png": MASK for number in range(2, 31)}
    bad = {
        "images/2.jpg": truncated(FRAME),
        "masks/2.png": b"not a picture",
        "masks/3.png": encode(disc(48, 64)),
        "images/4.gif": b"GIF89a",
    }
    reply = put(service, zipped({f"study/{n}": c for n, c in (files | bad).items()}))
    assert "and 3 more" in detail(reply, 422) and reply.json()["pairs"] == 26
    culprits = [problem.split()[0].rstrip(":") for problem in reply.json()["problems"]]
    expected = [*bad, "images/1.jpg", "masks/30.png"]
    assert sorted(culprits) == sorted(f"study/{name}" for name in expected)
    assert names(service) == [] and "study" not in service.log()


def test_only_plain_files_within_the_archive_are_taken(service, tmp_path):
    outside = write(tmp_path / "outside.jpg", FRAME)
    strays = [
        entry("../../up.txt"),
        entry(str(tmp_path / "absolute.txt")),
        entry("..\\..\\back.txt"),
        entry("images/2.jpg", type=tarfile.SYMTYPE, linkname=str(outside)),
        entry("masks/2.png", type=tarfile.LNKTYPE, linkname="masks/1.png"),
        entry("pipe", type=tarfile.FIFOTYPE),
        entry("images/1.jpg"),
        entry("images/1.jpg/inside"),
        entry("x" * 300),
        entry("d/" * 40 + "deep"),
        entry(os.fsdecode(b"M\xfcller.txt")),
    ]
    problems = refusal(service, tarred(PAIR, *strays, format=tarfile.GNU_FORMAT)).splitlines()
    assert len(problems) == len(strays)
    for problem, stray in zip(problems[:-1], strays, strict=False):
        assert problem.startswith(stray.name.replace("\\", "/"))
    assert list(tmp_path.iterdir()) == [outside] and not list(service.data_dir.rglob("*.txt"))


LARGE = PAIR | {"notes": NOISE[:300_000]}
DAMAGES = {
    "zip cut short": lambda: zipped(LARGE)[:-40],
    "zip with a changed byte": lambda: flipped(zipped(LARGE, zipfile.ZIP_STORED), 200_000),
    "tar cut within a file": lambda: tarred(LARGE)[:200_000],
    "tar cut between files": lambda: (body := tarred(LARGE))[: body.index(b"notes")],
    "tar with a changed header": lambda: flipped(body := tarred(LARGE), body.index(b"notes")),
    "tar.gz cut short": lambda: gzip.compress(tarred(LARGE))[:-5],
    "tar.gz with a changed byte": lambda: flipped(gzip.compress(tarred(LARGE), 0), 200_000),
    "tar.xz with a changed byte": lambda: flipped(tarred(LARGE, compression="xz"), 200_000),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_archive_is_refused(service, damage):
    assert "damaged or cut short" in refusal(service, DAMAGES[damage]())


@pytest.mark.parametrize("body", [b"", FRAME, gzip.compress(FRAME), b"[]"], ids=len)
def test_what_is_no_archive_is_refused(service, body):
    assert "not a zip or tar" in refusal(service, body, 415)


def test_the_limit_holds_for_the_body_and_for_what_it_unpacks_to(service):
    half = bytes(LIMIT // 2)
    for body in (
        tarred({"a": half, "b": half}),
        iter([half] * 3),
        zipped(PAIR | {"a": half, "b": half}),
        tarred(PAIR | {"a": half, "../b": half}, compression="gz"),
        gzip.compress(tarred(PAIR) + 3 * half),
    ):
        assert f"{LIMIT} bytes (--max-dataset)" in refusal(service, body, 413)


def test_the_number_of_entries_is_limited(service):
    thousand = gzip.compress(entry("d", type=tarfile.DIRTYPE).tobuf() * 1000)
    assert "500000 files and folders" in refusal(service, thousand * 501, 413)


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ({"name": ".hidden"}, "cannot name a data set"),
        ({"name": "a%20b"}, "cannot name a data set"),
        ({"lable": "polyp"}, "lable"),
        ({"label": b"M\xfcller"}, "UTF-8"),
        ({"foreground": "reddish"}, "reddish"),
        ({"unlabelled": "maybe"}, "true or false"),
    ],
)
def test_a_wrong_name_or_option_is_refused(service, query, cause):
    assert cause in refusal(service, zipped(PAIR), 400, **query)


def test_a_wrong_token_changes_nothing(service):
    stored(service, zipped(PAIR))
    wrong = {"Authorization": "Bearer guess"}
    detail(service.admin("PUT", "/datasets/other", wrong, data=zipped(PAIR)), 401)
    detail(service.admin("DELETE", "/datasets/mine", wrong), 401)
    detail(service.admin("GET", "/datasets", wrong), 401)
    assert names(service) == ["mine"]


def begin_upload(service, length, name="mine"):
    connection = service.connect()
    headers = f"Authorization: Bearer {TOKEN}", f"Content-Length: {length}"
    connection.send_head(*headers, line=f"PUT /admin/datasets/{name} HTTP/1.1")
    return connection


def test_an_upload_goes_to_disk_as_it_arrives_and_a_dropped_one_leaves_nothing(service):
    with begin_upload(service, 2 * len(NOISE)) as connection:
        connection.sendall(NOISE)
        wait_until(lambda: sum(file.stat().st_size for file in leftovers(service)) >= 2 << 20)
        service.segment(FRAME)
        assert names(service) == []
    wait_until(lambda: not leftovers(service))


def test_of_two_uploads_under_one_name_just_one_is_stored(service):
    bodies = [tarred(PAIR | {"number": bytes([number])}) for number in range(2)]
    connections = [begin_upload(service, len(body)) for body in bodies]
    wait_until(lambda: len(leftovers(service)) == 2)

    def finish(connection, body):
        with connection:
            connection.sendall(body)
            return connection.reply().status

    statuses = list(ThreadPoolExecutor().map(finish, connections, bodies))
    assert sorted(statuses) == [201, 409]
    assert (service.data_dir / "datasets/mine/number").read_bytes()[0] == statuses.index(201)


def test_a_full_disk_is_a_507_and_inference_goes_on(service):
    """A limit on the size of the service's files stands in for the disk's."""
    pid, limit = service.process.pid, resource.RLIMIT_FSIZE
    usual = resource.prlimit(pid, limit)
    resource.prlimit(pid, limit, (1 << 19, usual[1]))
    try:
        in_a_batch, at_the_end = tarred(PAIR | {"a": NOISE}), tarred(PAIR | {"a": NOISE[:600_000]})
        for body in (in_a_batch, at_the_end, zipped(PAIR | {"a": bytes(1 << 20)})):
            assert "File too large" in refusal(service, body, 507)
            assert not leftovers(service)
            service.segment(FRAME)
    finally:
        resource.prlimit(pid, limit, usual)
    stored(service, in_a_batch)


def test_a_killed_service_keeps_what_it_stored_and_nothing_else(small_site, tmp_path):
    def restart():
        service = start(small_site, "--data-dir", tmp_path, "--max-dataset", 10**15)
        service.__enter__().data_dir = tmp_path
        return service

    first = restart()
    with first.cleanup:
        description = stored(first, zipped(PAIR))
        with begin_upload(first, 2 * shutil.disk_usage(tmp_path).free, "huge") as connection:
            assert connection.reply().status == 507
        with begin_upload(first, 2 * len(NOISE), "half") as connection:
            connection.sendall(NOISE)
            wait_until(lambda: leftovers(first))
            first.process.kill()
            first.process.wait()

    second = restart()
    with second.cleanup:
        assert names(second) == ["mine"] and not leftovers(second)
        assert second.admin("GET", "/datasets/mine").json() == description


def test_the_first_manifest_stays_readable_and_a_newer_one_is_named(polypd, service, tmp_path):
    folder = service.data_dir / "datasets" / "mine"
    write(folder / "images" / "1.jpg", FRAME)
    write(folder / "masks" / "1.png", encode(np.uint8(2 * disc() + disc(x=50))))
    manifest = write(folder / ".polypd-dataset.json", b'{"version": 1, "foreground": "2"}')
    assert dice_of(polypd, service, {"1": disc()}, tmp_path) == 1

    manifest.write_text('{"version": 2}')
    assert "newer release" in polypd("evaluate", folder, code=1).stderr
    assert "newer release" in detail(service.admin("GET", "/datasets/mine"), 415)
    assert "newer release" in service.admin("GET", "/datasets").json()["datasets"][0]["error"]


def test_a_job_reads_an_upload_and_keeps_it_from_being_deleted(small_site, tmp_path):
    masks = {str(x): disc(x=x) for x in range(12, 36, 4)}
    body = zipped(contents_of(write_dataset("cvat", tmp_path / "sent", masks)))
    with small_site.service(tmp_path / "data") as service:
        stored(service, body, "drawn")
        job = service.start(endless(datasets=["drawn"]))
        service.await_training(job)
        assert job in detail(service.admin("DELETE", "/datasets/drawn"), 409)
        service.expect(200, "POST", f"/jobs/{job}/cancel")
        service.expect(204, "DELETE", "/datasets/drawn")
