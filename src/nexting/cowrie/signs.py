"""What is known of a session when it first shows itself: the columns of the first prediction.

Each is a category. `Classifier` learns what every value has led to, and how far to trust each
column, so nothing here says what is suspicious.
"""

import math
from collections.abc import Mapping
from ipaddress import ip_address, ip_network
from typing import Any

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.sparse import Indices
from nexting.cowrie.events import texts
from nexting.models.encoding.columns import Column, Table
from nexting.models.encoding.crosses import cross_name, crossed

PRESENT = ["address", "subnet", "network", "banner", "service", "hour"]
PAST = ["visit", "pause", "last ending", "recent endings", "last user name", "last credentials"]
SIGNS = PRESENT + PAST
# A tool works through the same script wherever it runs, so its banner and its place in the script
# say together what comes next.
CROSSES = [
    *(("banner", sign) for sign in ("visit", "recent endings", "last user name")),
    ("pause", "last ending"),
]
COLUMNS = [*((sign,) for sign in SIGNS), *CROSSES]

ENDINGS = ["none", "silent", "no login", "refused once", "refused often", "logged in", "escalated"]
SILENT, NO_LOGIN, REFUSED_ONCE, REFUSED_OFTEN, LOGGED_IN, ESCALATED = range(1, len(ENDINGS))
ENDINGS_KEPT = 4  # as the octal digits of one number, the latest last
COUNTED_VISITS = 256  # later ones are told apart only by their power of two
PAUSES = ["1 s", "4 s", "16 s", "1 min", "4 min", "17 min", "1 h", "5 h", "18 h"]  # powers of four
LONG_PAUSE = len(PAUSES)


@inline
def write_signs(session: Any, visitor: Any) -> None:
    """Set a number for each of `SIGNS`."""
    visit, pause = session["visit"], session["pause"]
    for i, value in enumerate(
        (
            session["address"],
            session["subnet"],
            session["network"],
            session["banner"],
            crossed(session["sensor"], session["port"]),
            int(session["began"] // 3600) % 24,
            visit if visit < COUNTED_VISITS else 1 << int(math.log2(visit)),
            -1 if visit == 1 else min(int(math.log2(max(4 * pause, 1.0)) / 2), LONG_PAUSE),
            visitor["endings"] % 8,
            visitor["endings"],
            visitor["username"],
            crossed(visitor["earlier_credentials"], visitor["credentials"]),
        )
    ):
        session["signs"][i] = value


def table_of(signs: Indices) -> Table:
    """Sessions' signs and their crosses, as `Classifier` takes them."""
    first, second = np.array([[SIGNS.index(sign) for sign in pair] for pair in CROSSES]).T
    values = np.hstack([signs, crossed(signs[:, first], signs[:, second])], dtype=np.float64)
    columns = [Column(cross_name(*column), "category") for column in COLUMNS]
    return Table(columns, np.ascontiguousarray(values))


def explained(session: Any) -> dict[tuple[str, ...], float]:
    """What each sign or pair of signs added to the log odds of the session's first prediction."""
    parts: dict[tuple[str, ...], float] = {}
    columns = _COLUMNS_OF_A_NEWCOMER if session["visit"] == 1 else COLUMNS
    for column, part in zip(columns, session["contributions"].tolist(), strict=True):
        parts[column] = parts.get(column, 0.0) + part
    return parts


# All that a newcomer's past can say is that it has none, which is one reason and not six.
_COLUMNS_OF_A_NEWCOMER = [
    tuple(s for s in column if s in PRESENT) or ("visit",) for column in COLUMNS
]


def in_words(sign: str, session: Any, shown: Mapping[str, str]) -> str:
    """What a sign was for this session. User names and passwords are never shown."""
    value, address = int(session["signs"][SIGNS.index(sign)]), shown["src_ip"]
    match sign:
        case "address":
            return f"address {address}"
        case "subnet" | "network":
            return f"{sign} {_block(address, wide=sign == 'network')}"
        case "banner":
            (text,) = texts(session["banner_text"])
            return f'banner "{text}"' if text else "no banner"
        case "service":
            return f"port {session['port']} of sensor {shown['sensor']}"
        case "hour":
            return f"the hour from {value:02}:00 UTC"
        case "visit" if value == 1:
            return "an address not seen before"
        case "visit":
            return f"visit {session['visit']:,} from this address"
        case "pause":
            length = f"under {PAUSES[value]}" if value < LONG_PAUSE else f"over {PAUSES[-1]}"
            return f"a pause of {length} since its last visit"
        case "last ending" | "recent endings":
            return f"its {sign}: {', '.join(ENDINGS[int(digit)] for digit in f'{value:o}')}"
    return f"the {sign.removeprefix('last ')} that it last tried"


def _block(text: str, wide: bool) -> str:
    try:
        address = ip_address(text.removeprefix("::ffff:"))
    except ValueError:
        return f"of {text}"
    narrow_and_wide = (24, 16) if address.version == 4 else (64, 32)
    return str(ip_network((address, narrow_and_wide[wide]), strict=False))
