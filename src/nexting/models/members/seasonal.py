"""The average of a bank of exponential smoothers, on the calendar's seasons (Winters 1960).

It needs only one cycle of a season, where a context must first be found and its weights learned.
"""

from nexting.compiler.simd import local
from nexting.compiler.sparse import Floats
from nexting.features.scaling import is_known
from nexting.models.encoding.encoder import Encoder
from nexting.models.encoding.replay_buffer import ReplayBuffer
from nexting.models.encoding.seasons import calendar_seasons
from nexting.models.encoding.smoothers import SMOOTHERS, Smoothers
from nexting.models.example import Example
from nexting.models.heads.head import Head
from nexting.models.members.member import Member


class SeasonalSmoothing(Member):
    time_place: int
    smoothers: Smoothers

    title, follows = "seasonal smoothing", True

    def __init__(self, encoder: Encoder) -> None:
        clock = encoder.clock
        seasons, series = calendar_seasons(clock), clock.times.size
        self.smoothers = Smoothers(seasons, clock.step, series, has_zero=False)

    def attach(self, head: Head, buffer: ReplayBuffer, encoder: Encoder | None) -> None:
        super().attach(head, buffer, encoder)
        assert encoder
        self.time_place = max(encoder.time_place, 0)
        if self.smoothers.step != encoder.clock.step:
            SeasonalSmoothing.__init__(self, encoder)

    def predict(self, example: Example, scores: Floats) -> None:
        smoothers, series = self.smoothers, example.series
        if smoothers.series[series].count and is_known(example.time):
            steps = int((example.time - smoothers.series[series].time) / smoothers.step + 0.5)
            forecasts = local(SMOOTHERS, scores)
            smoothers.forecast(series, example.time, max(steps, 1), forecasts)
            forecast = smoothers.average(smoothers.errors[series], forecasts)
            scores[0] = (forecast - example.start) / example.unit

    def follow(self, example: Example) -> None:
        if self.smoothers.step and is_known(example.time):
            self.smoothers.update(
                example.series, example.time, example.y, local(SMOOTHERS, example.x), False
            )

    def explain(self, example: Example, scores: Floats, output: int, shares: Floats) -> float:
        """What a season adds belongs to the time."""
        if scores[0] == example.baseline[0]:
            return float(shares[0])
        if self.smoothers.cycles[example.series, 0].is_known:
            example.parts[self.time_place] += shares[0] * scores[0]
        return 0.0
