"""A made-up log in Cowrie's format, whose attackers change tactics midway.

In the first half, the sessions that escalate come from anywhere and share a banner. In the second,
they borrow the scanners' banners, and come from one network. Addresses are in reserved space.
"""

import heapq
import json
from collections.abc import Iterator
from itertools import count
from random import Random
from typing import Any

from nexting.events.times import timestamp

TELLING_BANNER = "SSH-2.0-libssh2_1.7.0"
TELLING_NETWORK = 77
COMMON_BANNERS = ("SSH-2.0-Go", "SSH-2.0-PUTTY", "SSH-2.0-OpenSSH_7.4", "SSH-2.0-paramiko_2.11.0")
COMMON_NETWORKS = range(1, 41)
HOSTS = 50  # in each network
INTRUDERS = 0.2  # their share of the sessions
START = 1_767_225_600.0  # 2026-01-01
SECONDS_BETWEEN_SESSIONS = 60

Script = Iterator[tuple[str, dict[str, Any]]]


def generate(sessions: int = 6000, seed: int = 0, distinct: bool = False) -> Iterator[bytes]:
    """The log's lines, in time order. With `distinct`, no address comes twice."""
    random, order = Random(seed), count()
    coming: list[tuple[float, int, bytes]] = []
    now = START
    for number in range(sessions):
        now += random.expovariate(1 / SECONDS_BETWEEN_SESSIONS)
        while coming and coming[0][0] <= now:
            yield heapq.heappop(coming)[2]
        intruder, changed = random.random() < INTRUDERS, number >= sessions / 2
        banner = TELLING_BANNER if intruder and not changed else random.choice(COMMON_BANNERS)
        network = TELLING_NETWORK if intruder and changed else random.choice(COMMON_NETWORKS)
        host = number if distinct else 257 * random.randrange(HOSTS)
        address = f"{240 + (host >> 16) % 16}.{network}.{host >> 8 & 255}.{host & 255}"
        envelope = {"session": f"{random.getrandbits(48):012x}", "src_ip": address}
        time = now
        for kind, fields in _script(random, banner, intruder):
            event = {"eventid": f"cowrie.{kind}", "timestamp": timestamp(time), **envelope}
            line = json.dumps({**event, "sensor": "generated", "message": "", **fields})
            heapq.heappush(coming, (time, next(order), f"{line}\n".encode()))
            time += random.expovariate(1 / 8)
    yield from (line for _, _, line in sorted(coming))


def _script(random: Random, banner: str, intruder: bool) -> Script:
    yield (
        "session.connect",
        {"protocol": "ssh", "src_port": random.randrange(32768, 61000), "dst_port": 22},
    )
    yield "client.version", {"version": banner}
    for _ in range(random.randrange(3)):
        yield "login.failed", _credentials(f"guess{random.randrange(200)}", "failed")
    if random.random() < (0.9 if intruder else 0.06):
        yield "login.success", _credentials(f"weak{random.randrange(5)}", "succeeded")
        if random.random() < (0.95 if intruder else 0.2):
            yield "command.input", {"input": "uname -a"}
            if random.random() < 0.5:
                yield "session.file_download", {"url": "http://payload.invalid/run.sh"}
        if random.random() < (0.4 if intruder else 0.1):
            yield "direct-tcpip.request", {"dst_ip": "192.0.2.1", "dst_port": 25}
    yield "session.closed", {}


def _credentials(password: str, result: str) -> dict[str, Any]:
    message = f"login attempt [root/{password}] {result}"
    return {"username": "root", "password": password, "message": message}
