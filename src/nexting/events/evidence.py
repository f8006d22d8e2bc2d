"""Logistic regression on what each value of each sign has led to before.

A sign is one way to look at a field: its value, its words, its size, its network. An example has a
term for each of its signs, and each term has two features. One is the weight of evidence of the
value (Good 1950): the log odds of the outcome after it, less those of the base rate. The other is
the Newton step that would remove the model's recent errors on it. Weights belong to signs and not
to values, so a value that was met once already counts as far as its sign has earned. They are
learned by the extended Kalman filter, with one variance for each.
"""

import math
from typing import Any

import numpy as np

from nexting.compiler.hashing import GOLDEN
from nexting.compiler.jit import inline, kernel
from nexting.events.hashed import WithTables, fields, hashed, require_places
from nexting.models.encoding.contexts import find
from nexting.state import array

MOST_SIGNS, MOST_VALUES = 1 << 13, 1 << 18
FEATURES = 2
SURE = 12.0  # log odds
NO_OWNER = -1
NEW_VALUE = 4  # outweighs so many quick returns of old values, as a mark of a clock


# `find` forgets those that were met least lately and least often.
SIGN = np.dtype(
    [
        ("key", "u8"),
        *fields("f8", "touched count"),
        ("weights", "f8", FEATURES),
        ("variances", "f8", FEATURES),
        ("prior", "f8"),  # scales its first weights and their variances
        ("gain", "f8"),  # the recent covariance of its part in the log odds with the outcome
        *fields("f8", "rate recent_rate"),  # of the outcome, if this is a context's bias
        *fields("i8", "field form"),
        ("example", "i8"),  # the last that had it
        ("last", "i8"),  # value
        ("changes", "i8"),  # grows with each new value, and is -1 for good once values recur
    ]
)
VALUE = np.dtype(
    [
        ("key", "u8"),
        *fields("f4", "touched count positives error curvature"),
        *fields("i4", "sign value"),
        ("owner", "i4"),  # the one session that has had it
        ("mark", "i8"),  # of the last that was counted
    ]
)
TERM = np.dtype([*fields("i4", "sign value"), ("x", "f4", FEATURES), ("part", "f4")])


class Evidence(WithTables):
    """An example's first term is its context: the bias, and the weight of the last prediction."""

    labels: int
    # A value's counts:
    pseudo_count: float = 0.1  # of examples at the base rate, that it starts with
    least_count: float = 0.001  # of either outcome
    forgetting: float = 0.06  # for an error of 1, so that a value that misleads soon starts afresh
    error_decay: float = 0.005
    error_prior: float = 0.03  # a curvature
    # The weights' priors:
    first_rate: float = 0.3
    evidence_weight: float = 0.047
    evidence_variance: float = 0.014
    error_weight: float = 0.005
    error_variance: float = 0.004
    bias_variance: float = 0.03
    carry_variance: float = 0.27
    weak: float = 0.3  # scales those of a sign that seldom tells
    weak_shrinkage: float = 1.0  # the count at which its value's evidence is halved
    # Their steps:
    drift: float = 4.5e-4  # of a variance, as a share of its first, for an error of 1
    bias_drift: float = 1.3e-3
    growth: float = 100.0  # of a variance with its sign's squared weight, so one sign can take over
    most_growth: float = 80.0
    moderation: float = 0.3
    least_curvature: float = 0.007
    crowding: float = 0.3  # how far examples that wait for the same outcome are one and the same
    signs: Any = array("most_signs", dtype=SIGN)
    values: Any = array("most_values", dtype=VALUE)

    def __init__(self, is_within: bool = False) -> None:
        if is_within:  # a burst of events has one label, and their signs say much the same
            self.crowding, self.evidence_weight, self.moderation = 3.0, 0.01, 0.5
            self.most_growth, self.first_rate = 15.0, 0.1
        self.most_signs, self.most_values = MOST_SIGNS, MOST_VALUES
        self.allocate()

    def _restore(self) -> None:
        require_places(self.values["sign"], len(self.signs))

    @inline
    def sign_of(self, context: int, field: int, form: int, prior: float) -> int:
        """Its place. With a prior of 0, it is the context's own."""
        key = hashed(np.uint64(context) * GOLDEN, field << 8 | form)
        place = find(self.signs, key)
        if place < 0:
            place = -1 - place
            _start_sign(self, self.signs[place], key, field, form, prior)
        self.signs[place]["touched"] = self.labels
        return place

    @inline
    def growth_of(self, weight: float) -> float:
        return min(1 + self.growth * weight**2, self.most_growth)

    @inline
    def count_of(self, sign: int, value: int) -> float:
        place = find(self.values, hashed(self.signs[sign]["key"], value))
        return float(self.values[place]["count"]) if place >= 0 else 0.0


@inline
def logit(p: float) -> float:
    return math.log(p / (1 - p))


@inline
def is_clock(sign: Any) -> bool:
    """Values that never come back, such as ids, counters and dates, can only tell the time."""
    return bool(sign["changes"] >= 3 * NEW_VALUE)


@kernel
def _start_sign(model: Evidence, sign: Any, key: Any, field: int, form: int, prior: float) -> None:
    sign["key"], sign["field"], sign["form"], sign["prior"] = key, field, form, prior
    sign["count"] = sign["gain"] = sign["changes"] = 0
    sign["example"] = sign["last"] = -1
    sign["rate"] = sign["recent_rate"] = model.first_rate
    w, variances = sign["weights"], sign["variances"]
    if prior:
        w[0], w[1] = prior * model.evidence_weight, prior * model.error_weight
        variances[0], variances[1] = prior * model.evidence_variance, prior * model.error_variance
    else:
        w[0], w[1] = 0.0, 1.0
        variances[0], variances[1] = model.bias_variance, model.carry_variance


@kernel
def predict(model: Evidence, terms: Any, session: int, before: float) -> tuple[float, float]:
    """Set the terms' features. Returns the risk and the base rate. `before` is a risk or NaN."""
    context = model.signs[terms[0]["sign"]]
    rate, offset = context["rate"], logit(context["rate"])
    terms[0]["x"][0], terms[0]["x"][1] = 1.0, logit(before) - offset if before == before else 0.0
    yes = model.pseudo_count * rate + model.least_count
    no = model.pseudo_count * (1 - rate) + model.least_count
    for term in terms[1:]:
        sign, x = model.signs[term["sign"]], term["x"]
        x[0] = x[1] = 0.0
        place = find(model.values, hashed(sign["key"], term["value"]))
        if place >= 0 and model.values[place]["owner"] != session and not is_clock(sign):
            value = model.values[place]
            count, positives = value["count"], value["positives"]
            odds = (positives + yes) / (max(count - positives, 0.0) + no)
            doubt = model.weak_shrinkage if sign["prior"] < 1 else 0.0
            x[0] = (math.log(odds) - offset) * count / (count + doubt)
            x[1] = value["error"] / (value["curvature"] + model.error_prior)
        # A sign that every example has, with the one value, only corrects the bias.
        is_constant = sign["changes"] == NEW_VALUE and sign["count"] > 0.95 * context["count"]
        term["part"] = 0.0 if is_constant else sign["weights"][0] * x[0] + sign["weights"][1] * x[1]
    return _risk(model, terms, offset)[0], rate


@inline
def _risk(model: Evidence, terms: Any, offset: float) -> tuple[float, float, float]:
    """With the log odds' variance, and the factor by which that tempers them (MacKay 1992)."""
    z, variance = offset, 0.0
    for i in range(len(terms)):
        sign, x = model.signs[terms[i]["sign"]], terms[i]["x"]
        w, variances = sign["weights"], sign["variances"]
        z += w[0] * x[0] + w[1] * x[1]
        growth = model.growth_of(w[0]) if i else 1.0
        variance += growth * (variances[0] * x[0] * x[0] + variances[1] * x[1] * x[1])
    tempering = 1 / math.sqrt(1 + model.moderation * variance)
    return 1 / (1 + math.exp(-min(max(z * tempering, -SURE), SURE))), variance, tempering


@kernel
def learn(model: Evidence, terms: Any, example: Any, session: int, mark: int) -> None:
    """From an example that has its label. Those with one `mark` count a value once."""
    y, rate, weight = example["label"], example["base_rate"], example["weight"]
    risk, variance, tempering = _risk(model, terms, logit(rate))
    error = y - risk
    curvature = max(risk * (1 - risk), model.least_curvature * abs(error))
    error, curvature = weight * error, weight * curvature
    step = tempering / (1 + curvature * tempering**2 * variance)
    context, carried = model.signs[terms[0]["sign"]], terms[0]["x"][1]
    # What a sign is credited with: only what neither the last prediction nor the times foretold.
    news = y - (1 / (1 + math.exp(-carried - logit(rate))) if carried else context["recent_rate"])
    model.labels += 1
    for i in range(len(terms)):
        term = terms[i]
        sign, x = model.signs[term["sign"]], term["x"]
        w, variances = sign["weights"], sign["variances"]
        growth = model.growth_of(w[0]) if i else 1.0
        for k in range(FEATURES):
            if x[k]:
                gain = growth * variances[k] * x[k] * step
                w[k] = max(w[k] + gain * error, 0.0 if i else -math.inf)
                if i:
                    first = model.error_variance if k else model.evidence_variance
                    drift = model.drift * sign["prior"] * first
                else:
                    drift = model.bias_drift * model.bias_variance
                variances[k] += (
                    drift * error**2 - variances[k] * gain * x[k] * curvature * tempering
                )
        sign["count"] += weight
        if i:
            sign["gain"] += weight * term["part"] * news
            _count(model, term, y, error, curvature, session, mark)
    context["rate"] += weight * (y - context["rate"]) / min(context["count"] + 2, 20_000)
    context["rate"] = min(max(context["rate"], 1e-4), 1 - 1e-4)
    context["recent_rate"] += weight * (y - context["recent_rate"]) / min(context["count"] + 1, 32)


@inline
def _count(
    model: Evidence, term: Any, y: float, error: float, curvature: float, session: int, mark: int
) -> None:
    sign = model.signs[term["sign"]]
    key = hashed(sign["key"], term["value"])
    place = find(model.values, key)
    value = model.values[place if place >= 0 else -1 - place]
    if place < 0:
        value["key"], value["sign"], value["value"] = key, term["sign"], term["value"]
        value["count"] = value["positives"] = value["error"] = value["curvature"] = 0
        value["owner"], value["mark"] = session, -1
    elif value["owner"] != session:
        value["owner"] = NO_OWNER
    if sign["changes"] >= 0 and sign["last"] != term["value"]:
        if value["owner"] != NO_OWNER:
            sign["changes"] = min(sign["changes"] + NEW_VALUE, 10 * NEW_VALUE)
        else:  # around its tick, even a clock goes back and forth
            is_recent = model.labels - value["touched"] <= 4
            sign["changes"] = sign["changes"] - 1 if is_recent else -1
        sign["last"] = term["value"]
    value["touched"] = model.labels
    if value["mark"] != mark:
        kept = 1 - model.forgetting * error**2
        value["count"], value["positives"] = (
            kept * value["count"] + 1,
            kept * value["positives"] + y,
        )
        value["mark"] = mark
    value["error"] = (1 - model.error_decay) * value["error"] + error
    value["curvature"] = (1 - model.error_decay) * value["curvature"] + curvature
