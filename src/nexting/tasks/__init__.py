"""Generated streams and Markov reward processes, with known answers."""

from nexting.tasks.access_control import AccessControl
from nexting.tasks.base import SupervisedTask, ValueTask
from nexting.tasks.blocks import Examples, OffPolicyTransitions, Transitions
from nexting.tasks.conditioning import TraceConditioning
from nexting.tasks.control import ControlTask
from nexting.tasks.gymnasium import Gymnasium
from nexting.tasks.linear import (
    AbruptChange,
    CyclicChange,
    LinearTask,
    PeriodicChange,
    RandomWalkWeights,
    SignFlips,
)
from nexting.tasks.markov import MarkovRewardProcess
from nexting.tasks.mountain_car import MountainCar
from nexting.tasks.nonlinear import DriftingRidges
from nexting.tasks.off_policy import Baird, Collision, OffPolicyProcess
from nexting.tasks.rate_tracking import NoisyRateTracking
from nexting.tasks.recorded import Recording, Table
from nexting.tasks.scales import DriftingScales, ShiftingScales
from nexting.tasks.thresholds import SlowlyChangingRegression, ThresholdTarget
from nexting.tasks.walks import BoyanChain, ContinuingWalk, RandomWalk

__all__ = [
    "AbruptChange",
    "AccessControl",
    "Baird",
    "BoyanChain",
    "Collision",
    "ContinuingWalk",
    "ControlTask",
    "CyclicChange",
    "DriftingRidges",
    "DriftingScales",
    "Examples",
    "Gymnasium",
    "LinearTask",
    "MarkovRewardProcess",
    "MountainCar",
    "NoisyRateTracking",
    "OffPolicyProcess",
    "OffPolicyTransitions",
    "PeriodicChange",
    "RandomWalk",
    "RandomWalkWeights",
    "Recording",
    "ShiftingScales",
    "SignFlips",
    "SlowlyChangingRegression",
    "SupervisedTask",
    "Table",
    "ThresholdTarget",
    "TraceConditioning",
    "Transitions",
    "ValueTask",
]
