"""How a member has fared: whether it is worth its time, and whether what it learned still holds.

A member that earns nothing sleeps, for longer each time. One that used to beat its baseline, and
now does far worse beside it, shows by a CUSUM test (Page 1954) that the world has changed.
"""

from nexting.compiler.jit import inline
from nexting.compiler.structs import Struct

LEAST_SAVING = 0.0005  # of the loss, for which a member stays awake
FIRST_NAP, LONGEST_NAP = 2, 64  # in trials
RATIO_RATE, POWER_RATE = 0.001, 0.02
USEFUL = 0.9  # of the baseline's squared error
STALE_EVIDENCE = 60.0


class Standing(Struct):
    """Time is counted in labels, each by how much it tells."""

    trial: int  # after which it sleeps if it has earned nothing. With 0 it never does.
    is_asleep: bool
    is_startled: bool  # it has just been woken by a surprise
    waited: float
    nap: float
    saving: float  # the loss that its votes have saved of late,
    loss: float  # and the loss that was left
    own_power: float  # its squared error, and the baseline's, over a long time
    baseline_power: float
    recent_power: float  # the baseline's, over a short time
    evidence: float  # of a change,
    evidence_rows: int  # and the labels since there was none

    def __init__(self, trial: int) -> None:
        self.trial = trial

    @inline
    def account(self, saving: float, loss: float, pace: float) -> None:
        kept = 1 - pace / self.trial
        self.saving, self.loss = kept * self.saving + saving, kept * self.loss + loss

    @inline
    def rest(self, pace: float, is_surprised: bool) -> bool:
        """Fall asleep or wake, if it is time. A surprise cuts a nap short. True for a change."""
        self.waited += pace
        if self.is_asleep:
            if self.waited < (self.nap / 16 if is_surprised else self.nap):
                return False
            self.saving, self.loss, self.is_startled = 0.0, 0.0, is_surprised
        elif self.waited < self.trial:
            return False
        elif self.saving > LEAST_SAVING * self.loss:
            self.waited, self.nap = self.trial * 7 / 8, self.nap / 1.05
            return False
        else:
            self.nap = min(max(3 * self.nap, FIRST_NAP * self.trial), LONGEST_NAP * self.trial)
        self.is_asleep, self.waited = not self.is_asleep, 0.0
        return True

    @inline
    def is_stale(self, own: float, other: float, pace: float) -> bool:
        """From its own squared error, and the baseline's."""
        self.recent_power += POWER_RATE * (other - self.recent_power)
        ratio = self.own_power / (self.baseline_power + 1e-300)
        if 0 < ratio < USEFUL:
            allowed = ratio + 0.6
            excess = (own - allowed * other) / max(self.recent_power, self.baseline_power)
            self.evidence = max(self.evidence + min(max(excess, -3.0), 3.0), 0.0)
        else:
            self.evidence = 0.0
        self.evidence_rows = self.evidence_rows + 1 if self.evidence else 0
        if self.evidence < STALE_EVIDENCE / 4:
            most = 25 * self.recent_power
            self.own_power += RATIO_RATE * pace * (min(own, most) - self.own_power)
            self.baseline_power += RATIO_RATE * pace * (min(other, most) - self.baseline_power)
        return self.has_seen_change()

    @inline
    def has_seen_change(self) -> bool:
        return self.evidence > STALE_EVIDENCE

    def is_idle(self) -> bool:
        """Whether it has failed a trial, and earned little since."""
        return self.nap >= FIRST_NAP * self.trial > 0

    def start_again(self) -> None:
        self.own_power = self.baseline_power = self.evidence = self.waited = 0.0
        self.evidence_rows = 0
