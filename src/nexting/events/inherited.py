"""The two models of a state of format 1, which keep their vote until the new model earns it.

One is a `Classifier` over twelve fixed signs, for a session's first prediction. The other is a
value function over hashed features, for the later ones. Both go on learning from the features
that they always had.
"""

import json
import math
from functools import lru_cache, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.events.cells import ATTEMPT, DIGEST, extended, finished, paired
from nexting.events.cowrie import PREFIX, WORDS
from nexting.events.episodes import UNLEARNED, Episodes
from nexting.events.records import Events, Row
from nexting.events.signs import COUNTED_VISITS, ESCALATED, FIRST, LATER
from nexting.events.tracker import EXAMPLE, MOST_VISITORS, NONE, SESSION, Work
from nexting.models.classifier import Classifier
from nexting.models.encoding.columns import Column, Table
from nexting.models.encoding.crosses import cross_name, crossed, uncrossed
from nexting.models.waiting import Labels
from nexting.reports.recorder import log_losses
from nexting.state import Saveable
from nexting.state.shapes import require_shape

if TYPE_CHECKING:
    from nexting.events.analyst import Analyst

SIGNS = ["address", "subnet", "network", "banner", "service", "hour", "visit", "pause"]
SIGNS += ["last ending", "recent endings", "last user name", "last credentials"]
CROSSES = [("banner", sign) for sign in ("visit", "recent endings", "last user name")]
CROSSES += [("pause", "last ending")]
KINDS = list(WORDS)
NOT_DETAILS = {"message", "system", "isError", "time", "epoch", "uuid", "src_port", "eventid"}
NOT_DETAILS |= {"timestamp", "protocol", "sensor", "session", "version", "src_ip"}
NOT_DETAILS |= {"kexAlgs", "keyAlgs", "encCS", "macCS", "compCS", "langCS"}
STEPS, DETAILS, PARTS = 24, 3, 11
ROLES = np.array([*range(PARTS - DETAILS), *[PARTS] * DETAILS, -1, -2, -3])
LEAST_RISK = 1e-4
# The new model's lead, in log loss over the recent labels, at which the old ones are dropped.
WHOLE_LEAD, FADING = 30.0, 0.999
STEP_SIZE = 0.05  # of its share of the vote
LONGEST_TRIAL = 20_000  # labels, after which it need only not be behind
KEPT = [*SIGNS[:5], "previous", "client", "steps", "first_risk"]
WAITING = ["session", "next", "asks", "kind", "risk", "time", "base_rate", "waits"]


class Inherited(Saveable):
    first: Classifier
    later: Episodes
    open: dict[int, dict[str, Any]]  # by a session's number: what `KEPT` names
    tried: dict[int, list[int]]  # by address: its last user name, and its last two credentials
    risks: dict[int, list[float]]  # by an example's number: the old model's and the new one's
    leads: list[float]  # of the new model, in the first predictions and in the later ones
    shares: list[float]  # of the vote, likewise
    labels: int

    def join(self, analyst: "Analyst", past: dict[str, Any]) -> None:
        """Give a new analyst these models, and the sessions, addresses and scores so far."""
        tracker, scores, (counts,) = analyst.tracker, analyst.scorecard, past["counts"]
        for name in counts.dtype.names:
            setattr(tracker, name, counts[name])
        for name, shape in [("sessions", (tracker.open,)), ("visitors", (MOST_VISITORS,))]:
            require_shape(name, past[name], shape, past[name].dtype)
        require_shape("later_sums", past["later_sums"], (len(scores.later_sums), len(KINDS)))
        analyst.inherited, analyst.malformed, analyst.keyless = (
            self,
            past["malformed"],
            past["unknown"],
        )
        analyst.names.kinds = {_code(PREFIX + kind) & DIGEST: kind for kind in KINDS}
        analyst.alerts.latest = [
            alert | {"type": "risk", "campaign": None, "addresses": [alert["src_ip"]]}
            for alert in past["latest_alerts"]
        ]
        scores.sessions, scores.newcomers = past["recorders"]
        scores.later_sums[:, : len(KINDS)], scores.raised = past["later_sums"], past["alerts"]
        scores.alerted[0] = past["false_alerts"], past["true_alerts"]
        tracker.scored = tracker.due = scores.sessions.rows
        self._take_visitors(tracker.visitors, past["visitors"])
        self._take_sessions(analyst, past["sessions"])
        tracker.now = tracker.recent_times[:] = past["visitors"]["last_time"].max()

    def _take_visitors(self, visitors: Any, old: Any) -> None:
        for name in "key", "touched", "count", "last_time", "endings":
            visitors[name] = old[name]
        visitors["first_time"] = visitors["escalated_at"] = old["last_time"]
        for digit in reversed(range(4)):
            ending = old["endings"] >> 3 * digit & 7
            visitors["outcomes"] = 2 * visitors["outcomes"] + (ending == ESCALATED)
            visitors["escalations"] += ending == ESCALATED
            visitors["ended"] += ending > 0
        tried = old[(old["key"] > 0) & (old["username"] != NONE)]
        columns = tried[["key", "username", "credentials", "earlier_credentials"]].tolist()
        self.tried = {key - 1: rest for key, *rest in columns}

    def _take_sessions(self, analyst: "Analyst", old: Any) -> None:
        sessions = np.zeros(len(old), SESSION)
        examples: list[tuple[Any, ...]] = []
        for name in set(SESSION.names or ()) & set(old.dtype.names) - {"kinds", "previous"}:
            sessions[name] = old[name]
        sessions["client"], sessions["risk"] = old["banner"], old["first_risk"]
        sessions["last_time"] = np.where(old["closed_at"], old["closed"], old["began"])
        sessions["alerted_at"] = np.where(old["alerted"], old["began"], np.nan)
        sessions["baseline_at"] = sessions["decided_at"] = np.nan
        sessions["opening"] = sessions["oldest"] = sessions["newest"] = NONE
        kinds = list(analyst.names.kinds)
        for row, (was, session) in enumerate(zip(old, sessions, strict=True)):
            kept = {name: was[name].item() for name in KEPT if name != "service"}
            self.open[int(was["number"])] = kept | {"service": _paired(was["sensor"], was["port"])}
            if was["predicted"] and not was["decided"]:
                steps = zip(was["kinds"][: was["steps"]], was["risks"], strict=False)
                session["opening"] = session["oldest"] = len(examples)
                for asks, kind, risk in [
                    (FIRST, 1, was["first_risk"]),
                    *((LATER, *s) for s in steps),
                ]:
                    own = row, len(examples) + 1, asks, kinds[kind], risk
                    examples.append((*own, was["began"], was["base_rate"], True))
                examples[-1] = row, NONE, *examples[-1][2:]
                session["newest"] = len(examples) - 1
                session["waiting"] = len(examples) - session["oldest"]
        tracker = analyst.tracker
        tracker.sessions, tracker.waiting = sessions, len(examples)
        tracker.examples = np.zeros(len(examples), EXAMPLE)
        for at, example in enumerate(examples):
            for name, value in zip(WAITING, example, strict=True):
                tracker.examples[at][name] = value

    def relevance(self, shares: dict[str, float]) -> dict[str, float]:
        return shares if self.shares[0] > 0.5 else uncrossed(self.first.relevance(), CROSSES)

    def vote(self, work: Work, events: Events) -> bool:
        """Mix the old models' risks into the batch's. Returns whether they are still needed."""
        old, examples, notes = self._predict(work, events), work.examples, work.labelled.tolist()
        happenings = [*((e, 0, i) for i, (_, e) in enumerate(notes)), *((e, 1, e) for e in old)]
        for e, is_asked, i in sorted(happenings):
            example = examples[work.asked[e] if is_asked else notes[i][0]]
            number, which = int(example["number"]), int(example["asks"] == LATER)
            if is_asked:
                share = self.shares[which]
                if example["teaches"]:
                    self.risks[number] = [old[e], float(example["risk"])]
                example["risk"] = (1 - share) * old[e] + share * example["risk"]
            elif (risks := self.risks.pop(number, None)) and not math.isnan(example["label"]):
                theirs, ours = log_losses(example["label"], np.array(risks)).tolist()
                self.leads[which] = FADING * self.leads[which] + theirs - ours
                self.labels += not which
                self._stack(which, risks[0], risks[1], float(example["label"]))
        for number in work.sessions["number"][work.sessions["gone"]].tolist():
            self.open.pop(number, None)
        return min(self.leads) < (WHOLE_LEAD if self.labels < LONGEST_TRIAL else 0)

    def _stack(self, which: int, old: float, new: float, y: float) -> None:
        """A step down the gradient of the mixture's log loss."""
        risk = old + self.shares[which] * (new - old)
        slope = (y - risk) * (new - old) / max(risk * (1 - risk), 0.01)
        self.shares[which] = min(max(self.shares[which] + STEP_SIZE * slope, 0.0), 1.0)

    def _predict(self, work: Work, events: Events) -> dict[int, float]:
        """By event, for those that the old models know."""
        kinds = events.shown(0)
        firsts: dict[int, list[int]] = {}
        laters: dict[int, list[int]] = {}
        for e in np.flatnonzero(work.rows >= 0).tolist():
            row, session, kind = events.row(e), work.sessions[work.rows[e]], kinds[e]
            own = self.open.setdefault(int(session["number"]), {})
            own |= {} if own else _beginning(row)
            if work.asked[e] < 0 or kind not in WORDS:
                continue
            if work.examples["asks"][work.asked[e]] == FIRST:
                own["banner"] = _paired(_code(row.get("version", "")), 0)
                firsts[e] = self._signs(own, session)
            else:
                laters[e] = _step(own, KINDS.index(kind), row)
            if events.records["flags"][e] & ATTEMPT:
                name, password = (
                    _digest(n, row[n]) if n in row else 0 for n in ("username", "password")
                )
                before = self.tried.pop(own["address"], [NONE] * 3)[1]
                self.tried[own["address"]] = [name, _paired(name, password), before]
                if len(self.tried) > MOST_VISITORS:
                    del self.tried[next(iter(self.tried))]
        risks = dict(zip(firsts, self._first(work, firsts).tolist(), strict=True))
        for e, risk in risks.items():
            self.open[int(work.sessions["number"][work.rows[e]])]["first_risk"] = risk
        return risks | dict(zip(laters, self._later(work, laters).tolist(), strict=True))

    def _signs(self, own: dict[str, Any], session: Any) -> list[int]:
        visit, endings = int(session["visit"]), int(session["endings"])
        name, credentials, earlier = self.tried.get(own["address"], [NONE] * 3)
        return [
            *(own[sign] for sign in SIGNS[:5]),
            int(session["began"] // 3600) % 24,
            visit if visit < COUNTED_VISITS else 1 << int(math.log2(visit)),
            -1 if visit == 1 else min(int(math.log2(max(4 * session["pause"], 1.0)) / 2), 9),
            *(endings % 8, endings, name, _paired(earlier, credentials)),
        ]

    def _first(self, work: Work, signs: dict[int, list[int]]) -> Floats:
        asking, given = np.array(list(signs), np.int64), np.array(list(signs.values()), np.int64)
        given = given.reshape(-1, len(SIGNS))
        a, b = np.array([[SIGNS.index(sign) for sign in pair] for pair in CROSSES]).T
        values = np.hstack([given, crossed(given[:, a], given[:, b])], dtype=np.float64)
        names = [*SIGNS, *(cross_name(*pair) for pair in CROSSES)]
        table = Table([Column(name, "category") for name in names], np.ascontiguousarray(values))
        keys, labels = work.sessions["number"][work.rows[asking]], _labels(work, asking)
        if not (len(keys) or len(labels.y)):
            return np.zeros(0)
        return np.asarray(self.first.observe_many(table, keys, labels))

    def _later(self, work: Work, found: dict[int, list[int]]) -> Floats:
        asking = np.array(list(found), np.int64)
        steps = np.array(list(found.values()), np.int64).reshape(-1, PARTS)
        numbers = work.sessions["number"][work.rows[asking]]
        first = np.array([self.open[number]["first_risk"] for number in numbers.tolist()])
        first = first.clip(LEAST_RISK, 1 - LEAST_RISK)
        keys, values = (
            np.zeros((len(steps), len(ROLES)), np.int64),
            np.ones((len(steps), len(ROLES))),
        )
        keys[:, :PARTS], keys[:, PARTS] = crossed(steps, steps[:, :1]), steps[:, 0]
        values[:, :PARTS] = steps >= 0
        values[:, PARTS] = values[:, PARTS + 1] = np.log(first / (1 - first)) / 2
        values[:, 0] = values[:, -1] = 3.0
        indices = crossed(keys + 1, ROLES) % self.later.width
        learned = np.where(steps[:, 2] < STEPS, numbers, UNLEARNED)
        risks = self.later.observe_many(indices, values, learned, _labels(work, asking))
        return risks.clip(LEAST_RISK, 1 - LEAST_RISK)


def _labels(work: Work, asking: Indices) -> Labels:
    notes = work.decided[work.sessions["predicted"][work.decided["row"]]]
    sessions = work.sessions.take(notes["row"])
    return Labels(np.searchsorted(asking, notes["event"]), sessions["number"], sessions["label"])


def _beginning(row: Row) -> dict[str, Any]:
    address, port = row.get("src_ip", ""), row.get("dst_port", "")
    mark, ends = (".", (3, 2)) if "." in address else (":", (4, 2))
    parts = address.split(mark)
    blocks = [mark.join(parts[: end if len(parts) > end else 2]) * (len(parts) > 2) for end in ends]
    service = _paired(_code(row.get("sensor", "")), int(port[:5]) if port.isdecimal() else 0)
    codes = [_paired(_code(text), 0) for text in (address, *blocks)]
    return dict(zip(KEPT, [*codes, 0, service, 0, 0, 0, 0.5], strict=True))


def _step(own: dict[str, Any], kind: int, row: Row) -> list[int]:
    details = [_digest(name, value) for name, value in row.items() if name not in NOT_DETAILS]
    together, place = sum(details) & DIGEST, min(own["steps"], STEPS)
    if kind < KINDS.index("login.failed"):
        own["client"] = _paired(own["client"], together)
    step = [kind, own["previous"], place, own["banner"], _paired(own["banner"], place)]
    own["steps"], own["previous"] = own["steps"] + 1, kind
    return [
        *step,
        own["client"],
        own["address"],
        together,
        *[*details, *[NONE] * DETAILS][:DETAILS],
    ]


def _digest(name: str, value: str) -> int:
    return _paired(_code(name), _code(value)) & DIGEST


def _code(text: str) -> int:
    """Of the text as JSON spells it."""
    return finished(reduce(extended, json.dumps(text)[1:-1].encode(), 0))


@lru_cache(maxsize=1 << 12)
def _paired(a: int, b: int) -> int:
    return int(paired(np.array([a]), b)[0])
