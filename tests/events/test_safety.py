import csv
import json
import socket

import pytest
from events.honeypot_logs import line, write

from nexting.cli import run

PASSWORD = "Tr0ub4dor-and-3"
HOSTILE = "=cmd|<script>alert(1)</script>\x1b]0;title\x07\u202e[red]$x$\n\ud800\0"


@pytest.fixture
def outputs(tmp_path, capsys, monkeypatch):
    """All that a run puts out, on a log whose every field is hostile."""
    for name in "socket", "getaddrinfo", "gethostbyaddr":
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("The network was used."))
    lines = []
    for k in range(60):
        bad = {"session": f"{HOSTILE}{k}", "src_ip": HOSTILE * (k % 2), "sensor": HOSTILE}
        bad["message"] = f"login attempt [root/{PASSWORD}] succeeded"
        login = {"username": PASSWORD, "password": PASSWORD}
        script = [
            ("session.connect", {"protocol": HOSTILE, "dst_port": [HOSTILE]}),
            ("client.version", {"version": HOSTILE * 1000 if k % 2 else {"a": None}}),
            ("client.var", {"name": HOSTILE, "value": PASSWORD, HOSTILE: 1e308}),
            ("login.success", login),
            ("command.input", {"input": f"echo root:{PASSWORD} | chpasswd"}),
            ("session.file_download", {"url": f"http://root:{PASSWORD}@payload.invalid/"}),
        ]
        lines += [line(kind, k, **bad, **own) for kind, own in script[: 5 + k % 2]]
        if k < 55:  # the rest are open when the state is saved
            lines.append(line("session.closed", k, **bad))
    paths = {
        name: tmp_path / name for name in ("predictions", "alerts", "report", "state", "watch-list")
    }
    flags = [f"--{name}={path}" for name, path in paths.items()]
    log = str(write(tmp_path / "log", lines))
    flags += ["--outcome=transfer", "--threshold=0.2", "--every-alert"]
    assert run(["cowrie", log, *flags]) == 0
    assert run(["cowrie", log, "--json", "--alerts=-"]) == 0
    assert run(["inspect", str(paths["state"])]) == 0
    terminal = "".join(capsys.readouterr()).encode()
    return {"terminal": terminal} | {name: path.read_bytes() for name, path in paths.items()}


def test_no_password_is_put_out_or_saved(outputs):
    for name, content in outputs.items():
        assert content, name
        for form in (
            PASSWORD.encode(),
            PASSWORD.encode("utf-32-le"),
            PASSWORD.encode().hex().encode(),
        ):
            assert form not in content, name


def test_an_attackers_text_stays_text(outputs):
    for name in "terminal", "predictions", "alerts", "report", "watch-list":
        assert not set(outputs[name]) & {0, 7, 27}, name
    assert b"<script" not in outputs["report"]
    alerts = [json.loads(text) for text in outputs["alerts"].splitlines()]
    assert any("<script>" in reason for alert in alerts for reason in alert["reasons"])
    assert max(map(len, outputs["alerts"].splitlines())) < 3000
    rows = list(csv.reader(outputs["predictions"].decode().splitlines(keepends=True)))
    assert {len(row) for row in rows} == {6}
    assert rows[1][2].startswith("'=cmd")
    assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row)
