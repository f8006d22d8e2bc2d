"""Whether an address runs a command within an hour: `nexting events` against tuned River.

    python -m benchmarks.within FOLDER_OF_COWRIE_LOGS...

River's logistic regression gets each field of the event, the address's blocks, the hour and the
address's past, one-hot. It learns each label when it becomes known, as nexting does. Its figure is
the best of `OPTIMISERS`, chosen afterwards for each log. Both are scored on the same events.
"""

import csv
import gzip
import json
import math
import sys
import tempfile
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from contextlib import redirect_stdout
from datetime import datetime
from io import StringIO
from pathlib import Path

import numpy as np

OUTCOME, HOUR = "cowrie.command.input", 3600
NO_SIGNS = {"timestamp", "session", "time"}
OPTIMISERS = [("SGD", step_size) for step_size in (1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03)]
OPTIMISERS += [("AdaGrad", step_size) for step_size in (0.003, 0.01, 0.03, 0.1)]


def read(folder: Path) -> list[dict]:
    opened = ((gzip.open if path.suffix == ".gz" else open)(path) for path in folder.iterdir())
    events = [json.loads(line) for file in opened for line in file]
    for event in events:
        event["time"] = datetime.fromisoformat(event["timestamp"]).timestamp()
    return sorted(events, key=lambda event: event["time"])


def labels(events: list[dict]) -> np.ndarray:
    """For each event but the outcomes. NaN in the log's last hour."""
    outcomes = defaultdict(list)
    for e, event in enumerate(events):
        if event["eventid"] == OUTCOME:
            outcomes[event["src_ip"]].append(e)
    found = []
    for e, event in enumerate(events):
        if event["eventid"] != OUTCOME:
            own, end = outcomes[event["src_ip"]], event["time"] + HOUR
            at = bisect_left(own, e)
            y = at < len(own) and events[own[at]]["time"] <= end
            found.append(y if end < events[-1]["time"] else np.nan)
    return np.array(found, np.float64)


def ours(events: list[dict]) -> np.ndarray:
    from nexting.cli import run

    with tempfile.TemporaryDirectory() as folder, redirect_stdout(StringIO()):
        log, output = Path(folder, "log.json"), Path(folder, "predictions.csv")
        log.write_text("".join(json.dumps(event | {"time": None}) + "\n" for event in events))
        flags = ["--key=src_ip", "--time=timestamp", f"--outcome=eventid={OUTCOME}", "--within=1h"]
        assert run(["events", str(log), *flags, f"--predictions={output}"]) == 0
        rows = csv.DictReader(output.read_text().splitlines())
        return np.array([float(row["prediction"]) for row in rows])


def features(events: list[dict]) -> list[dict]:
    counts, last, rows = defaultdict(Counter), defaultdict(dict), []
    for event in events:
        address, time = event["src_ip"], event["time"]
        x = {name: str(value) for name, value in event.items() if name not in NO_SIGNS}
        x |= {f"block {k}": address.rsplit(".", k)[0] for k in (1, 2)}
        x |= {"hour": int(time // HOUR) % 24, "banner": last[address].get("version")}
        x |= {f"count of {kind}": n.bit_length() for kind, n in counts[address].items()}
        for name in "time", "outcome time":
            pause = time - last[address].get(name, -math.inf)
            x[f"since {name}"] = int(min(pause, 1e9)).bit_length() // 2
        x["last event"] = last[address].get("eventid")
        rows.append({f"{name}={value}": 1.0 for name, value in x.items()})
        counts[address][event["eventid"]] += 1
        last[address] |= event | ({"outcome time": time} if event["eventid"] == OUTCOME else {})
    return rows


def river(events: list[dict], rows: list[dict], optimiser: str, step_size: float) -> np.ndarray:
    from river import linear_model, optim

    model = linear_model.LogisticRegression(getattr(optim, optimiser)(step_size))
    waiting, queue, risks = defaultdict(deque), deque(), []
    for event, x in zip(events, rows, strict=True):
        while queue and queue[0][0] + HOUR < event["time"]:
            _, own, old = queue.popleft()
            if own and own[0] is old:
                model.learn_one(own.popleft(), False)
        own = waiting[event["src_ip"]]
        if event["eventid"] == OUTCOME:
            while own:
                model.learn_one(own.popleft(), True)
        else:
            risks.append(model.predict_proba_one(x)[True])
            own.append(x)
            queue.append((event["time"], own, x))
    return np.array(risks)


def log_loss(risks: np.ndarray, y: np.ndarray) -> float:
    return float(np.nanmean(-np.log((1 - np.abs(y - risks)).clip(1e-3, 1 - 1e-3))))


if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        events = read(folder)
        y, rows = labels(events), features(events)
        mine = log_loss(ours(events), y)
        peer, best = min((log_loss(river(events, rows, *o), y), o) for o in OPTIMISERS)
        base = log_loss(np.full(len(y), np.nanmean(y)), y)
        print(f"{folder.name}: base rate {base:.4f}, River {peer:.4f} {best}, nexting {mine:.4f}")
