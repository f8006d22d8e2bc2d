"""The public names, which `nexting` offers as its own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from nexting.approximators.continual_backprop import ContinualBackprop
from nexting.approximators.generate_and_test import GenerateAndTest
from nexting.approximators.mlp import MLP
from nexting.approximators.renewal import Renewal
from nexting.approximators.threshold_units import ThresholdUnits
from nexting.approximators.trace_units import TraceUnits
from nexting.compiler.sparse import Sparse
from nexting.control.action_values import QLearning, Sarsa
from nexting.control.actor_critic import ActorCritic
from nexting.control.agent import Agent
from nexting.errors import DivergenceError, InputError, StateError
from nexting.features.base import FeatureMap
from nexting.features.construction import Identity
from nexting.features.fields import CoarseCoding, RadialBasis
from nexting.features.scaling import Standardizer
from nexting.features.series import Fourier, Polynomial
from nexting.features.step_size import suggest_step_size
from nexting.features.tiles import StateAggregation, TileCoding
from nexting.learners.horde import Horde
from nexting.learners.linear import Linear
from nexting.learners.value import ValueFunction
from nexting.models.anticipator import Anticipator
from nexting.models.classifier import Classifier
from nexting.models.forecaster import Forecaster
from nexting.models.multiclassifier import MultiClassifier
from nexting.models.regressor import Regressor
from nexting.rules import (
    GTD2,
    IDBD,
    K1,
    LMS,
    LSTD,
    NLMS,
    RLS,
    TD,
    TDC,
    TDRC,
    TIDBD,
    UPGD,
    Adam,
    AdaMax,
    AutoK1,
    Autostep,
    AutoTIDBD,
    DiagonalKalman,
    DifferentialTD,
    EmphaticTD,
    Kalman,
    MonteCarlo,
    NStepTD,
    ObGD,
    Rule,
    SwiftTD,
    TrueOnlineTD,
)
from nexting.state import load

if TYPE_CHECKING:
    from nexting.experiments.candidates import grid
    from nexting.experiments.sweeps import sweep
    from nexting.experiments.training import evaluate, train

# Imported on first use, so that `import nexting` needs no Polars or SciPy.
_LAZY = {
    "grid": "nexting.experiments.candidates",
    "sweep": "nexting.experiments.sweeps",
    "evaluate": "nexting.experiments.training",
    "train": "nexting.experiments.training",
}

__all__ = [
    "GTD2",
    "IDBD",
    "K1",
    "LMS",
    "LSTD",
    "MLP",
    "NLMS",
    "RLS",
    "TD",
    "TDC",
    "TDRC",
    "TIDBD",
    "UPGD",
    "ActorCritic",
    "AdaMax",
    "Adam",
    "Agent",
    "Anticipator",
    "AutoK1",
    "AutoTIDBD",
    "Autostep",
    "Classifier",
    "CoarseCoding",
    "ContinualBackprop",
    "DiagonalKalman",
    "DifferentialTD",
    "DivergenceError",
    "EmphaticTD",
    "FeatureMap",
    "Forecaster",
    "Fourier",
    "GenerateAndTest",
    "Horde",
    "Identity",
    "InputError",
    "Kalman",
    "Linear",
    "MonteCarlo",
    "MultiClassifier",
    "NStepTD",
    "ObGD",
    "Polynomial",
    "QLearning",
    "RadialBasis",
    "Regressor",
    "Renewal",
    "Rule",
    "Sarsa",
    "Sparse",
    "Standardizer",
    "StateAggregation",
    "StateError",
    "SwiftTD",
    "ThresholdUnits",
    "TileCoding",
    "TraceUnits",
    "TrueOnlineTD",
    "ValueFunction",
    "evaluate",
    "grid",
    "load",
    "suggest_step_size",
    "sweep",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'nexting' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
