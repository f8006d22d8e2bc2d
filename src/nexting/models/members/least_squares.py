"""Plain least squares (Plackett 1950), on the columns and the last two targets as they come.

The other linear members buy their robustness by cutting inputs and errors, in a frame that follows
the stream, and that costs dearly where a relation is precise or the noise is skewed. This one's
frame stands still, and it starts again when it is left far behind.
"""

import numpy as np

from nexting.compiler.jit import inline
from nexting.compiler.simd import dot, local
from nexting.compiler.sparse import Floats
from nexting.features.scaling import clip, is_known
from nexting.models.encoding.encoder import Encoder, Growth
from nexting.models.encoding.replay_buffer import ReplayBuffer
from nexting.models.example import FIRST_COLUMN, Example
from nexting.models.heads.head import Head
from nexting.models.members.linear import DIVERGED
from nexting.models.members.member import Member
from nexting.rules.rls import RLS, Vectors
from nexting.rules.state import RuleState
from nexting.state import array

PRIOR = 1e-5
RULE = RLS(forgetting=0.9999, regularization=PRIOR)
ENERGY = Vectors._fields.index("energy")
COLUMNS_AT = 3  # the inputs are the bias, two lags, and the columns
CHEAP = 48  # with no more inputs than this, it never sleeps
SPARE_ROWS = 8  # it abstains until it has learned this many more rows than it has inputs
FAR, ABSURD = 4.0, 1e4  # leverages: a far row says more than all those before it
LOSS_RATE, EDGE_RATE = 0.004, 0.0005
CLEARLY = 0.8  # it votes on far rows while its best share in the long run is above this
DOUBT = 0.02  # or short of it by only this much of the loss
WIDEST = 32.0  # errors count up to this many times the baseline's limit
HOPELESS = 2.0  # it starts again at this many times the baseline's loss
GUESS, LEVERAGE = range(2)  # its notes


class LeastSquares(Member):
    """A frame is an origin and a gain. An origin is NaN until its input has had a value."""

    most_columns: int
    age: int  # rows learned in this frame
    own_loss: float
    baseline_loss: float
    edge: float  # positive while it votes on far rows
    state: RuleState
    encoder: Encoder
    origins: Floats = array("fitted", fill=np.nan)
    gains: Floats = array("fitted")
    target_origins: Floats = array("series", fill=np.nan)
    target_gains: Floats = array("series")

    transient = (*Member.transient, "encoder")
    title = "least squares"

    def __init__(self, most_columns: int) -> None:
        self.most_columns, self.state = most_columns, RuleState(RULE, COLUMNS_AT)
        self.allocate(fitted=0, series=1)

    @property
    def fitted(self) -> int:
        return self.state.width - COLUMNS_AT

    def attach(self, head: Head, buffer: ReplayBuffer, encoder: Encoder | None) -> None:
        super().attach(head, buffer, encoder)
        assert encoder
        if self.fitted > encoder.columns:
            raise ValueError("least squares has more columns than the model")
        self.encoder = encoder

    def grow(self, growth: Growth) -> None:
        if (fitted := min(self.encoder.columns, self.most_columns)) > self.fitted:
            self.resize("fitted", fitted)
            self.state = self.state.widened(COLUMNS_AT + fitted, np.arange(self.state.width))
            self.standing.trial = 0 if self.state.width <= CHEAP else 2048 + 16 * fitted

    def predict(self, example: Example, scores: Floats) -> None:
        """A far row may be a heavy tail or a broken sensor, so it must have earned a vote there."""
        z, notes = local(self.state.width, scores), example.notes[self.place]
        guess, leverage, P = self.estimate(example, z), 0.0, self.state.rows[self.state.matrix_at :]
        for i in range(z.size):
            leverage += z[i] * dot(P[i], z)
        notes[GUESS], notes[LEVERAGE] = (guess, abs(leverage)) if is_known(guess) else (0.0, np.inf)
        is_trusted = self.edge > -DOUBT * self.baseline_loss
        if not self.is_novice() and notes[LEVERAGE] < (ABSURD if is_trusted else FAR):
            scores[0] = guess

    def learn(self, example: Example, scores: Floats) -> None:
        """From a row, unless a wild input or a wild target is not borne out by the other."""
        if example.has_jumped:
            return
        z, notes, limit = local(self.state.width, scores), example.notes[self.place], example.limit
        miss, gap = example.error, notes[GUESS] - example.baseline[0]
        if self.is_novice():
            self.own_loss = self.baseline_loss = (limit / 4) ** 2
        else:
            if notes[LEVERAGE] < ABSURD:  # one lucky hit must not outweigh all
                self.edge += EDGE_RATE * (min(gap * (miss - CLEARLY * gap), limit**2) - self.edge)
            cut = clip(miss, WIDEST * limit)
            self.own_loss += LOSS_RATE * (clip(miss - gap, abs(cut) + limit) ** 2 - self.own_loss)
            self.baseline_loss += LOSS_RATE * (cut * cut - self.baseline_loss)
            if self.own_loss > HOPELESS * self.baseline_loss:
                self.start_again()
        is_far = self.settle_frame(example) or notes[LEVERAGE] >= FAR
        error = example.target - self.estimate(example, z)
        is_borne_out = abs(error) < limit + abs(miss) * (2.0 if is_far else 0.5)
        is_borne_out |= abs(error) < limit * np.sqrt(notes[LEVERAGE]) / 4 < np.inf  # it was unsure
        if is_borne_out or not (example.is_glitch or (is_far and not self.is_novice())):
            self.age += 1
            root = np.sqrt(example.weight)
            for i in range(z.size):
                z[i] *= root
            self.state.step(z, root * error * example.unit * self.target_gains[example.series], 1.0)

    def explain(self, example: Example, scores: Floats, output: int, shares: Floats) -> float:
        if scores[0] == example.baseline[0]:
            return float(shares[0])
        w, moments = self.state.rows[0], self.encoder.movements.moments
        unit = example.unit * self.target_gains[example.series]
        for i in range(self.gains.size):
            slope = w[COLUMNS_AT + i] * self.gains[i] * moments[i].scale / unit
            example.scratch[1 + i] += shares[0] * clip(slope, DIVERGED) * example.x[1 + i]
        return 0.0

    @inline
    def is_novice(self) -> bool:
        return self.age < self.state.width + SPARE_ROWS

    @inline
    def estimate(self, example: Example, z: Floats) -> float:
        """Write an example's inputs, and score them. A missing value is as `x` has it."""
        origin, gain = self.target_origins[example.series], self.target_gains[example.series]
        origin -= example.offset
        moments, z[0] = self.encoder.movements.moments, 1.0
        for j in range(1, COLUMNS_AT):
            lag = example.lags[min(j, example.lags.size) - 1]
            z[j] = (lag - origin) * gain if self.encoder.history.is_used else 0.0
        for i in range(self.gains.size):
            value = example.row[FIRST_COLUMN + i]
            if not is_known(value):
                value = moments[i].center + moments[i].scale * example.x[1 + i]
            z[COLUMNS_AT + i] = (value - self.origins[i]) * self.gains[i] if self.gains[i] else 0.0
        return float((origin + dot(self.state.rows[0], z) / gain - example.start) / example.unit)

    @inline
    def settle_frame(self, example: Example) -> bool:
        """Fix an input's gain when it first varies, and its origin where it stood until then.

        True if any has just begun to.
        """
        series, has_begun = example.series, False
        if self.target_gains[series] == 0:
            level = self.encoder.history.levels[series]
            self.target_origins[series] = example.offset + level.center
            self.target_gains[series] = 1 / max(level.scale, example.unit / 4)
        for i in range(self.gains.size):
            moments = self.encoder.movements.moments[i]
            if self.gains[i] == 0 and moments.count > 0:
                if np.isnan(self.origins[i]):
                    self.origins[i] = moments.center
                if moments.scale > 0:
                    self.gains[i], has_begun = 1 / moments.scale, True
        return has_begun

    @inline
    def start_again(self) -> None:
        rows, self.age = self.state.rows, 0
        rows[:] = 0.0
        self.origins[:], self.gains[:], self.target_gains[:] = np.nan, 0.0, 0.0
        for i in range(self.state.width):
            rows[ENERGY, i], rows[self.state.matrix_at + i, i] = PRIOR, 1 / PRIOR
