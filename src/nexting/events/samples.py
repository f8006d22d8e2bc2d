"""Small made-up logs in the formats of OpenCanary, Suricata and Zeek, to try the command on.

In each, a fifth of the addresses are intruders, who come back within minutes to do worse. One
field gives them away. Addresses are in reserved space.
"""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from nexting.events.generated import COMMON_BANNERS, INTRUDERS, START, TELLING_BANNER

SERVER = "192.0.2.10"
AGENTS = "Mozilla/5.0", "curl/8.5.0", "Go-http-client/1.1", "python-requests/2.31"
PAGES, TELLING_PAGE = ("/", "/robots.txt", "/favicon.ico", "/login"), "/.env"
CONNECTION = {"ts": "time", "uid": "string", "id.orig_h": "addr", "id.orig_p": "port"}
CONNECTION |= {"id.resp_h": "addr", "id.resp_p": "port"}
SSH = {"version": "count", "auth_success": "bool", "auth_attempts": "count", "client": "string"}
CONN = {"proto": "enum", "service": "string", "duration": "interval", "conn_state": "string"}

Timed = Iterator[tuple[float, dict[str, Any]]]


class Visit(NamedTuple):
    time: float
    address: str
    port: int
    is_intruder: bool
    return_time: float | None  # if it goes on to the outcome


def write_samples(folder: str | Path = ".", visits: int = 2000, seed: int = 0) -> None:
    """Write opencanary.log, eve.json, and Zeek's conn.log and ssh.log."""
    folder, random = Path(folder), Random(seed)
    found = list(_visits(random, visits))
    for name, events in ("opencanary.log", _opencanary), ("eve.json", _suricata):
        lines = [f"{json.dumps(event)}\n" for event in _in_order(events(random, found))]
        (folder / name).write_text("".join(lines), encoding="utf-8")
    rows = _in_order(_zeek(random, found))
    for name, types in ("conn", CONNECTION | CONN), ("ssh", CONNECTION | SSH):
        lines = ["#separator \\x09", "#unset_field\t-", f"#path\t{name}"]
        lines += ["\t".join(["#fields", *types]), "\t".join(["#types", *types.values()])]
        lines += ["\t".join(map(str, row.values())) for row in rows if row.keys() == types.keys()]
        lines += ["#close\t2026-01-03-00-00-00", ""]
        (folder / f"{name}.log").write_text("\n".join(lines), encoding="utf-8")


def _visits(random: Random, count: int) -> Iterator[Visit]:
    time = START
    for _ in range(count):
        time += random.expovariate(1 / 60)
        is_intruder = random.random() < INTRUDERS
        returns = random.random() < (0.9 if is_intruder else 0.01)
        address = f"240.{random.randrange(40)}.{random.randrange(256)}.{random.randrange(1, 255)}"
        return_time = time + random.uniform(120, 1800) if returns else None
        yield Visit(time, address, random.randrange(32768, 61000), is_intruder, return_time)


def _in_order(events: Timed) -> list[dict[str, Any]]:
    return [event for _, event in sorted(events, key=lambda timed: timed[0])]


def _banner(random: Random, visit: Visit) -> str:
    return TELLING_BANNER if visit.is_intruder else random.choice(COMMON_BANNERS)


def _opencanary(random: Random, visits: list[Visit]) -> Timed:
    """Types 4000, 4001 and 4002 are an SSH connection, its banner and an attempt to log in."""
    for visit in visits:
        version = {"REMOTEVERSION": _banner(random, visit)}
        login = version | {"USERNAME": "root", "PASSWORD": f"guess{random.randrange(200)}"}
        script = [(visit.time, 4000, {"SESSION": str(visit.port)}), (visit.time + 1, 4001, version)]
        for time, kind, data in [*script, (visit.return_time or 0, 4002, login)]:
            stamp = datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M:%S.%f")
            event = {"dst_host": SERVER, "dst_port": 22, "local_time": stamp, "logdata": data}
            event |= {"logtype": kind, "node_id": "canary-1", "src_host": visit.address}
            yield from [(time, event | {"src_port": visit.port, "utc_time": stamp})] * (time > 0)


def _suricata(random: Random, visits: list[Visit]) -> Timed:
    for visit in visits:
        url = TELLING_PAGE if visit.is_intruder else random.choice(PAGES)
        http = {"hostname": SERVER, "url": url, "http_user_agent": random.choice(AGENTS)}
        flow = {"pkts_toserver": random.randrange(3, 9), "state": "closed", "reason": "timeout"}
        alert = {"action": "allowed", "signature_id": 1000001, "signature": "Web shell upload"}
        script: list[tuple[float, str, Any]] = [(visit.time, "http", http)]
        script += [(visit.time + 60, "flow", flow), (visit.return_time or 0, "alert", alert)]
        flow_id = random.getrandbits(50)
        for time, kind, data in script:
            stamp = datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%f%z")
            event = {"timestamp": stamp, "flow_id": flow_id + (kind == "alert"), "event_type": kind}
            event |= {"src_ip": visit.address, "src_port": visit.port, "dest_ip": SERVER}
            yield from [(time, event | {"dest_port": 80, "proto": "TCP", kind: data})] * (time > 0)


def _zeek(random: Random, visits: list[Visit]) -> Timed:
    for visit in visits:
        client = _banner(random, visit)
        for time, success in (visit.time, "F"), (visit.return_time, "T"):
            if time:
                ends = f"C{random.getrandbits(64):x}", visit.address, visit.port, SERVER, 22
                shared = dict(zip(CONNECTION, [f"{time:.6f}", *ends], strict=True))
                ssh = 2, success, random.randrange(1, 4), client
                conn = "tcp", "ssh", f"{random.expovariate(1):.6f}", "SF"
                yield time, shared | dict(zip(CONN, conn, strict=True))
                yield time, shared | dict(zip(SSH, ssh, strict=True))
