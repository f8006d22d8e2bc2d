"""A `Regressor`'s second opinion: plain least squares, on the columns and the last two targets.

The mixture buys its robustness by cutting inputs and errors, in a frame that follows the stream,
and that costs dearly where a relation is precise or the noise is skewed. This fit takes values as
they come, in a frame that stands still, and starts again when it is left far behind.

The prediction moves from the mixture's, m, towards the fit's, f, by about the share that would
lately have been best: Σ (y - m)(f - m) / Σ (f - m)².
"""

from typing import Any, NamedTuple

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.simd import combine, dot
from nexting.compiler.sparse import Floats
from nexting.features.scaling import CENTER, COUNT, LARGEST, SCALE, clip, is_known
from nexting.models.encoding.contexts import FIRST_COLUMN
from nexting.models.encoding.encoder import Assembly
from nexting.models.encoding.history import LEVEL
from nexting.models.mixture import DIVERGED, LOSS_RATE, error_limit
from nexting.rules.rls import RLS
from nexting.rules.steps import run_step, step_of

PRIOR = 1e-5
RULE = RLS(forgetting=0.9999, regularization=PRIOR)
MOST_COLUMNS = 64
COLUMNS_AT = 3  # the inputs are the bias, two lags, and the columns
W, ENERGY, VECTORS = 0, 2, 3  # rows of the rule's state, and how many come before its matrix
ANCHORED, ORIGIN, GAIN, INPUT = range(4)  # the rows of `Fit.frame`. The last is scratch.
SPARE_ROWS = 8  # it has no say until it has learned this many more rows than it has inputs
FAR, ABSURD = 4.0, 1e4  # leverages: a far row says more than all those before it
EDGE_RATE = 0.0005
CLEARLY = 0.8  # it has a say on far rows while its best share in the long run is above this
WIDEST = 32.0  # gaps and misses count up to this many times the mixture's limit on errors
DECISIVE = 2.0  # shares are pushed out from a half, so that noise leaves a clear winner alone
PROBATION = 1000.0  # after a late start, its say comes back over this many rows
HOPELESS = 2.0  # it starts again at this many times the mixture's loss

STANDING = np.dtype(
    [
        ("age", "i8"),  # rows learned in this frame
        ("loss", "f8"),
        ("rival", "f8"),  # the mixture's loss
        ("edge", "f8"),  # positive while it has a say on far rows
        ("agreement", "f8"),  # the two sums above, as running means
        ("power", "f8"),
        ("share", "f8"),
    ]
)


class Fit(NamedTuple):
    """A model that takes no second opinion has a fit with no inputs."""

    address: int
    settings: Floats
    state: Floats
    frame: Floats
    standing: Any

    @staticmethod
    def empty(inputs: int) -> "Fit":
        step = step_of(RULE, inputs)[:3] if inputs else (0, np.zeros(0), np.zeros((0, 0)))
        return Fit(*step, np.zeros((INPUT + 1, inputs)), np.zeros(1, STANDING))

    def widened(self, columns: int) -> "Fit":
        """With this many more columns, as far as there is room, and this process's address."""
        n = self.frame.shape[1]
        wider = Fit.empty(n and min(n + columns, COLUMNS_AT + MOST_COLUMNS))
        wider.frame[:, :n], wider.state[: len(self.state), :n] = self.frame, self.state[:, :n]
        return wider._replace(standing=self.standing)


@inline
def consult(fit: Fit, assembly: Assembly, note: Any, row: Floats, x: Floats) -> None:
    """Note the gap from the mixture's prediction to the fit's, and the share of it to go.

    A far row may be a heavy tail or a broken sensor, so the fit must have earned its say there.
    """
    past, standing, z = assembly.history.past[0], fit.standing[0], fit.frame[INPUT]
    note["offset"] = past["offset"]
    for i in range(COLUMNS_AT - 1):
        note["lags"][i] = past["offset"] + past["lags"][i]
    guess = _estimate(fit, assembly, note["lags"], row, x)
    gap, leverage = (guess - past["offset"] - note["start"]) / note["unit"] - note["mean"], 0.0
    for i in range(z.size):
        leverage += z[i] * dot(fit.state[VECTORS + i], z)
    note["gap"], note["leverage"] = (gap, abs(leverage)) if is_known(gap) else (LARGEST, np.inf)
    if note["leverage"] < (ABSURD if standing["edge"] > 0 else FAR):
        note["share"] = standing["share"]


@inline
def judge_fit(fit: Fit, vote: Any, note: Any, miss: float, glitch: bool) -> None:
    """Score the fit on a row that the mixture missed by `miss`."""
    standing, limit = fit.standing[0], error_limit(vote)
    if _is_novice(fit):
        standing["loss"] = standing["rival"] = vote["usual_power"]
        return
    if note["leverage"] < ABSURD:
        edge = note["gap"] * (miss - CLEARLY * note["gap"])  # one lucky hit must not outweigh all
        standing["edge"] += EDGE_RATE * (min(edge, limit * limit) - standing["edge"])
    own, gap = miss - note["gap"], clip(note["gap"], WIDEST * limit)
    miss = clip(miss, WIDEST * limit)
    standing["loss"] += LOSS_RATE * (clip(own, abs(miss) + limit) ** 2 - standing["loss"])
    standing["rival"] += LOSS_RATE * (miss * miss - standing["rival"])
    if note["leverage"] < ABSURD and not glitch:
        rate = max(3 / (vote["updates"] + 12), LOSS_RATE)
        standing["agreement"] += rate * (gap * miss - standing["agreement"])
        standing["power"] += rate * (gap * gap + 1e-30 - standing["power"])
        best = standing["agreement"] / standing["power"]
        maturity = min(standing["age"] / min(vote["updates"] / 2, PROBATION), 1.0)
        standing["share"] = maturity * (0.5 + clip(DECISIVE * (best - 0.5), 0.5))
    if standing["loss"] > HOPELESS * standing["rival"]:
        _start_again(fit, vote["usual_power"])


@inline
def teach_fit(
    fit: Fit,
    assembly: Assembly,
    vote: Any,
    note: Any,
    row: Floats,
    x: Floats,
    y: float,
    miss: float,
    glitch: bool,
) -> None:
    """Learn from a row, unless a wild input or a wild target is not borne out by the other."""
    far = _settle_frame(fit, assembly) or note["leverage"] >= FAR
    error, z = y - _estimate(fit, assembly, note["lags"], row, x), fit.frame[INPUT]
    tolerance = note["unit"] * (error_limit(vote) + abs(miss) * (2.0 if far else 0.5))
    if abs(error) < tolerance or not (glitch or (far and not _is_novice(fit))):
        fit.standing[0]["age"] += 1
        run_step(fit.address, fit.settings, fit.state, z, z.size, error, 1.0, 0.0)


@inline
def blend_terms(fit: Fit, moments: Floats, note: Any, x: Floats, terms: Floats) -> None:
    """Move the mixture's terms towards the fit's, which are those of the columns' levels."""
    combine(terms, 1 - note["share"], terms, 0.0, terms)
    for i in range(fit.frame.shape[1] - COLUMNS_AT):
        slope = fit.state[W, COLUMNS_AT + i] * fit.frame[GAIN, COLUMNS_AT + i] * moments[SCALE, i]
        terms[1 + i] += note["share"] * clip(slope / note["unit"], DIVERGED) * x[1 + i]


@inline
def _is_novice(fit: Fit) -> bool:
    return bool(fit.standing[0]["age"] < fit.frame.shape[1] + SPARE_ROWS)


@inline
def _estimate(fit: Fit, assembly: Assembly, lags: Floats, row: Floats, x: Floats) -> float:
    """Write an example's inputs, and predict from them. A missing value is as `x` has it."""
    frame, moments, z = fit.frame, assembly.signals.moments, fit.frame[INPUT]
    z[0] = 1.0
    for j in range(1, COLUMNS_AT):
        z[j] = (lags[j - 1] - frame[ORIGIN, j]) * frame[GAIN, j] * assembly.layout[0]["history"]
    for i in range(z.size - COLUMNS_AT):
        value, j = row[FIRST_COLUMN + i], COLUMNS_AT + i
        if not is_known(value):
            value = moments[CENTER, i] + moments[SCALE, i] * x[1 + i]
        z[j] = (value - frame[ORIGIN, j]) * frame[GAIN, j]
    return float(frame[ORIGIN, 1] + dot(fit.state[W], z))


@inline
def _settle_frame(fit: Fit, assembly: Assembly) -> bool:
    """Fix an input's gain when it first varies, and its origin where it stood until then.

    True if any has just begun to.
    """
    frame, history, begun = fit.frame, assembly.history, False
    for j in range(1, frame.shape[1]):
        if frame[GAIN, j] != 0:
            continue
        moments, i, offset = assembly.signals.moments, j - COLUMNS_AT, 0.0
        if j < COLUMNS_AT:
            moments, i, offset = history.moments, LEVEL, history.past[0]["offset"]
        if moments[COUNT, i] > 0 and not frame[ANCHORED, j]:
            frame[ANCHORED, j], frame[ORIGIN, j] = True, offset + moments[CENTER, i]
        if moments[SCALE, i] > 0:
            frame[GAIN, j], begun = 1 / moments[SCALE, i], True
    return begun


@inline
def _start_again(fit: Fit, power: float) -> None:
    """Forget everything, but for a record of failure that has to be lived down."""
    standing = fit.standing[0]
    standing["agreement"] = standing["share"] = 0.0
    standing["age"], standing["power"] = 0, power
    for i in range(fit.frame.shape[1]):
        for row in range(len(fit.state)):
            fit.state[row, i] = 0.0
        fit.frame[ANCHORED, i] = fit.frame[GAIN, i] = 0.0
        fit.state[ENERGY, i], fit.state[VECTORS + i, i] = PRIOR, 1 / PRIOR
