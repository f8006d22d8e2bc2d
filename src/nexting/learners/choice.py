"""Which method serves a rule, its features and their layout."""

from typing import Any

from nexting.errors import InputError
from nexting.learners.inputs import Features
from nexting.learners.returns import Returns
from nexting.learners.sparse_traces import SparseTraces
from nexting.learners.traces import SharedTargets, SharedTraces, Traces
from nexting.learners.weights import Weights
from nexting.rules.compiled import needs_only_targets
from nexting.rules.contract import Rule
from nexting.rules.returns import MonteCarlo, NStepTD

ValueRule = Rule | MonteCarlo | NStepTD


def method_for(rule: ValueRule, features: Features, logistic: bool = False) -> Returns | Traces:
    """For one prediction, with new weights."""
    waits = isinstance(rule, MonteCarlo | NStepTD)
    inner: Any = getattr(rule, "rule", rule) if waits else rule
    supervised = waits or needs_only_targets(inner)  # with no trace to keep, this is quicker
    if logistic and not supervised:
        raise InputError("Logistic loss needs MonteCarlo, NStepTD or a supervised rule.")
    core = Weights([inner], features, logistic=logistic, supervised=supervised)
    return Returns(core, getattr(rule, "n", None) if waits else 1) if supervised else Traces(core)


def traces_for(core: Weights) -> Traces:
    if (outputs := core.approximators[0].outputs) == 1:
        return Traces(core)
    if len(core.rules) not in (1, outputs):
        raise InputError(f"There are {len(core.rules)} predictions, but {outputs} outputs.")
    return SharedTargets(core) if len(core.rules) == 1 else SharedTraces(core)


def for_sparse_rows(method: Returns | Traces) -> Returns | Traces:
    """What goes on from a method for dense rows."""
    if isinstance(method, Traces):
        return SparseTraces.taking_over(method)
    method.hold_sparse_rows()
    return method


def restored(core: Weights, saved: dict[str, Any]) -> Returns | Traces:
    """The method whose `__getstate__` gave this."""
    method = Returns(core, saved["n"]) if "n" in saved else traces_for(core)
    method.restore(saved)
    # A rule of the user's may have been changed, so that it now needs every weight.
    if isinstance(method, Traces) and "live" in saved and core.inputs.layout != "dense":
        return SparseTraces(method, saved["live"], saved["life"])
    return method
