"""What the studio's server refuses, and how it stops."""

import http.client
import io
import json
import re
import signal
import sys
from types import SimpleNamespace

import pytest
from helpers import finish, start

from stylemixer_jax import StyleMixerError
from stylemixer_jax.studio import launch

OWN_PAGE = {"x-studio": "1"}


@pytest.fixture(scope="module")
def server(toy):
    studio = launch(toy, port=0)
    yield studio
    studio.close()


def ask(port, path, body=None, headers=OWN_PAGE):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
    connection.request("GET" if body is None else "POST", path, body, headers)
    with connection.getresponse() as response:
        return response.status, response.read().decode()


def upload(port, picture):
    stored = io.BytesIO()
    picture.save(stored, "PNG")
    return json.loads(ask(port, "/upload?name=a.png", stored.getvalue())[1])["id"]


def order(file, **fields):
    plain = {"photo": file, "paintings": [{"file": file}], "gestures": [], "options": {}}
    return json.dumps({"task": "draft"} | plain | fields)


def test_only_its_own_page_may_ask(server):
    assert ask(server.port, "/")[0] == 200
    assert ask(server.port, "/", headers={"host": "another.invalid"})[0] == 400
    assert ask(server.port, "/upload", b"x", headers={})[0] == 403


def test_an_upload_has_a_limit(server, monkeypatch):
    monkeypatch.setattr("stylemixer_jax.studio.routes.MAX_UPLOAD", 2**10)
    assert ask(server.port, "/upload", bytes(2**10 + 1))[0] == 413


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"task": "_read"}, "task"),
        ({"options": {"alpha": 2}}, "alpha"),
        ({"gestures": [{"points": [[1, 1]], "style": 1}]}, "not there"),
    ],
)
def test_a_bad_order_is_named(server, photo, fields, fault):
    status, text = ask(server.port, "/tabs/a/orders", order(upload(server.port, photo), **fields))
    assert status == 400 and fault in text


def test_a_taken_port_is_named(server, toy):
    with pytest.raises(StyleMixerError, match=f"cannot listen on {server.port}"):
        launch(toy, server.port)


def test_colab_shows_it_through_its_proxy(toy, monkeypatch):
    framed = []
    output = SimpleNamespace(serve_kernel_port_as_iframe=lambda port, height: framed.append(port))
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace(output=output))
    monkeypatch.setitem(sys.modules, "google.colab.output", output)
    studio = launch(toy, port=0)
    status, _ = ask(studio.port, "/", headers={"host": "proxy.invalid"})
    studio.close()
    assert status == 200 and framed == [studio.port]


@pytest.mark.slow
def test_the_command_stops_when_told_and_never_had_the_photo_on_disk(toy_folder, photo, tmp_path):
    process = start("studio", "--model", toy_folder, "--port", 0, env={"TMPDIR": str(tmp_path)})
    try:
        port = next(int(x[1]) for line in process.stdout if (x := re.search(r":(\d+)/", line)))
        upload(port, photo)
        assert not [path for path in tmp_path.rglob("*") if path.is_file()]
    finally:
        process.send_signal(signal.SIGHUP)
    assert finish(process, 128 + signal.SIGHUP) == ""
