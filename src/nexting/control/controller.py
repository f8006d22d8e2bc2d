"""What every agent shares: checking what it is given, acting, saving, and taking turns."""

import math
from typing import Any, NoReturn

import numpy as np
from numba import types
from numpy import ndarray

from nexting.compiler.entry import ANY_ARRAY, entry_point
from nexting.compiler.jit import uninterrupted
from nexting.compiler.sparse import Floats, Sparse
from nexting.control.actions import Bounds
from nexting.control.curiosity import Curiosity
from nexting.control.draws import Draws
from nexting.control.functions import LearnedFunction
from nexting.control.heads import NetworkHeads
from nexting.control.loop import Algorithm, Loop, choose, peek, sense_one, step_one
from nexting.control.policies import Policy
from nexting.control.scaling import Scaling
from nexting.errors import DivergenceError, InputError, whole
from nexting.features.compiled import CompiledMap, GivenFeatures
from nexting.learners.inputs import FLOAT, LARGEST, Features, Inputs, number, numbers
from nexting.learners.learner import BRIEF
from nexting.learners.method import DIVERGED, FULL, LEARNED
from nexting.locks import ReadWriteLock
from nexting.rules.state import TOO_LARGE, restore
from nexting.state import Saveable

NOTHING = np.zeros(0)
SHOWN = "rule", "features", "actions"


class Controller(Saveable):
    """An agent. Threads that share one take turns."""

    settings: dict[str, Any]  # the arguments that make another like it
    functions: list[LearnedFunction]  # the last is the one that acts
    actions: int | Bounds
    loop: Loop

    def __init__(
        self,
        features: Features,
        seed: int,
        scale_inputs: bool,
        scale_rewards: bool,
        robust: bool = False,
    ) -> None:
        self.access, self.inputs, loop = ReadWriteLock(), Inputs(features), Loop()
        inputs, self.loop, self._act_draws = self.inputs, loop, Draws(seed, "acting alone")
        flags = {"scale_inputs": scale_inputs, "scale_rewards": scale_rewards, "robust": robust}
        for name, flag in flags.items():
            if not isinstance(flag, bool | np.bool_):
                raise InputError(f"{name} must be True or False, not {flag!r}.")
        if scale_inputs and inputs.map:
            raise InputError("A feature map has bounds of its own, so it takes no scale_inputs.")
        if scale_inputs:
            inputs.largest, inputs.layout = LARGEST["float64"], "dense"
        loop.scaling = Scaling(inputs.size, scale_inputs, scale_rewards, robust)
        loop.draws, loop.scaled = Draws(seed, "acting"), np.zeros(inputs.size * scale_inputs)
        loop.largest_square, loop.curiosity = inputs.largest**2, Curiosity()
        loop.largest_reward = TOO_LARGE if scale_rewards else inputs.largest_target

    def _connect(self, functions: list[LearnedFunction], policy: Policy) -> None:
        """Finish making it."""
        loop, inputs, self.functions, self.policy = self.loop, self.inputs, functions, policy
        if not functions[0].is_linear:
            inputs.layout = "dense"
        compiled = inputs.map.compiled() if inputs.map else CompiledMap(inputs.size)
        loop.action, loop.checks_features = np.zeros(policy.choice.size), inputs.map is not None
        self._is_numbered, self._stepper = isinstance(self.actions, int), None
        self._take(compiled or GivenFeatures(inputs.width))

    def _take(self, features: CompiledMap) -> None:
        """Learn from these features from now on."""
        loop, self._maps = self.loop, not isinstance(features, GivenFeatures)
        with uninterrupted():
            loop.features, loop.inputs = features, self.inputs.size * self._maps
            if features.is_sparse:
                self.inputs.layout = "any" if self._maps else "sparse"
                for function in self.functions:
                    function.take_sparse_rows(features.values.size)
            self._algorithm = self._new_algorithm()
            self._stepper = None

    def _new_algorithm(self) -> Algorithm:
        raise NotImplementedError

    def prepare(self) -> Loop:
        """Its loop, compiled and with room for a step. Hold `access` while using it."""
        loop = self.loop
        if loop.status == DIVERGED:
            rule = next((f for f in self.functions if not _is_finite(f)), self.functions[0])
            raise DivergenceError(
                f"{type(self).__name__} diverged at step {loop.steps:,}. "
                f"{rule.core.rules[0].rule.remedy} nx.Agent needs no tuning.",
                loop.steps,
            )
        if loop.status == FULL:
            self.functions[0].grow()
            loop.status = LEARNED
        if not self._stepper:
            loop.use(self._algorithm)
            kinds = ANY_ARRAY, types.float64, types.float64, types.boolean
            is_brief = sum(function.core.size for function in self.functions) < BRIEF
            self._stepper = entry_point(step_one, loop, *kinds, is_brief=is_brief)
        return loop

    def start(self, x: Any) -> Any:
        """An episode begins at x. Returns the action to take. Traces and memory are cleared."""
        with self.access.writing():
            return self._action(self._convert_and_step(x, 0.0, 0.0, True))

    def step(self, x: Any, reward: float, discount: float) -> Any:
        """The last action led to x, with this reward and discount. Returns the next action.

        A discount of 0 ends the episode, and x may then be the next one's first state. A time
        limit is an ordinary step followed by `start`. The first step of all acts as `start`.
        """
        if not (isinstance(reward, float) and isinstance(discount, float)):
            reward, discount = number(reward, "reward"), number(discount, "discount")
        access, action = self.access, -1
        with access.mutex:
            if access.readers:
                access.wait_for_readers()
            if type(x) is ndarray and self._maps and (run := self._stepper):
                is_narrow = x.dtype is not FLOAT and x.dtype.kind == "f"
                action = run(x.astype(FLOAT) if is_narrow else x, reward, discount, False)
            if action < 0:
                action = self._convert_and_step(x, reward, discount, False)
            return action if self._is_numbered else self.loop.action.copy()

    def act(self, x: Any, explore: bool = False, first: bool = False) -> Any:
        """The best action for x, or with `explore` one drawn as in learning. Nothing is learned.

        A recurrent network keeps a separate memory of these calls, which `first` clears.
        """
        with self.access.writing():
            outputs, action = self._outputs(self.functions[-1], x, first), self.loop.action.copy()
            choice = self.policy.choice.copy()
            choose(self.policy, outputs, self._act_draws, bool(explore), action)
            self.policy.choice[:] = choice
            return int(action[0]) if self._is_numbered else action

    @property
    def steps(self) -> int:
        """The number of transitions that it has learned from."""
        return self.loop.steps

    @property
    def is_compiled(self) -> bool:
        """Whether kernels can step it with no Python, as they can on any built-in features."""
        return self._maps

    def _action(self, number: int) -> Any:
        return number if self._is_numbered else self.loop.action.copy()

    def _convert_and_step(self, x: Any, reward: float, discount: float, begins: bool) -> int:
        limit = self.loop.largest_reward
        if not (0 <= discount <= 1 and abs(reward) <= limit):
            numbers(reward, "reward", (), -limit, limit)
            numbers(discount, "discount", (), 0, 1)
        given = self._converted(x)
        self.prepare()
        action: int = self._stepper(given, reward, discount, begins)  # type: ignore[misc]
        if action < 0:
            self.refuse(x)
        return action

    def _converted(self, x: Any) -> Floats:
        """What the loop takes for x. Features that Python must build are left in its map."""
        inputs, is_sparse = self.inputs, isinstance(x, Sparse) or hasattr(x, "tocsr")
        if self._maps and not is_sparse:
            return inputs.vector(x)
        if self._maps and (inputs.map or inputs.layout == "dense"):
            return np.ravel(inputs.check(x).toarray())  # type: ignore[union-attr]
        inputs.check(x)
        row, features = inputs.one(x), self.loop.features
        if type(row) is tuple and not (features.is_sparse and row[0].size <= features.values.size):
            self._take(features := GivenFeatures(inputs.width, 2 * row[0].size))
        features.give(row)  # type: ignore[attr-defined]
        return NOTHING

    def refuse(self, x: Any) -> NoReturn:
        """Say why the loop took no step at x."""
        self.prepare()
        self.inputs.check(x)
        raise InputError("x is too large.")

    def _outputs(self, function: LearnedFunction, x: Any, first: bool | None = None) -> Floats:
        """With `first` left out, a recurrent network goes on from the memory of learning."""
        if self.loop.status == DIVERGED:
            self.prepare()
        if not sense_one(self.loop, self._converted(x)):
            self.refuse(x)
        heads, outputs = function.heads, np.empty(function.outputs)
        if not (isinstance(heads, NetworkHeads) and heads.peek_memory.size):
            peek(heads, self.loop.features, outputs)
        else:
            memory, kept = heads.peek_memory, heads.peek_memory.copy()
            memory[:] = heads.projection.network.memory if first is None else kept * (not first)
            peek(heads, self.loop.features, outputs)
            memory[:] = kept if first is None else memory
        if not math.isfinite(outputs @ outputs):
            raise InputError("The agent's outputs overflowed: the inputs are too large.")
        return outputs

    def _values(self, X: Any) -> Floats:
        """The first function's outputs for an example or for each of several, in reward's units."""
        is_one = isinstance(X, Sparse) or (np.ndim(X) < 2 and np.shape(X) != (0,))
        with self.access.writing():
            rows = [self._outputs(self.functions[0], x) for x in ([X] if is_one else np.asarray(X))]
            values = np.reshape(rows, (-1, self.functions[0].outputs))
            return self.loop.scaling.reward_scale * (values[0] if is_one else values)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={self.settings[name]!r}" for name in SHOWN)
        return f"{type(self).__name__}({shown})"

    def _arrays(self) -> dict[str, Floats]:
        return self.loop.scaling.fields() | {"choice": self.policy.choice}

    def __getstate__(self) -> dict[str, Any]:
        with self.access.reading():
            loop, features = self.loop, self.loop.features
            return {
                "settings": dict(self.settings),
                "functions": [function.saved() for function in self.functions],
                "arrays": {name: view.copy() for name, view in self._arrays().items()},
                "steps": loop.steps,
                "has_begun": loop.has_begun,
                "has_diverged": loop.status == DIVERGED,
                "is_sparse": features.is_sparse,
                "draws": [loop.draws.state, self._act_draws.state],
            }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        type(self).__init__(self, **saved["settings"])
        self._resume(saved)

    def _resume(self, saved: dict[str, Any]) -> None:
        loop = self.loop
        for function, fields in zip(self.functions, saved["functions"], strict=True):
            function.restore(fields)
        is_new = saved["is_sparse"] and not loop.features.is_sparse
        self._take(GivenFeatures(self.inputs.width, 0) if is_new else loop.features)
        restore(type(self).__name__, self._arrays(), saved["arrays"])
        loop.steps, loop.has_begun = whole("steps", saved["steps"], 0), saved["has_begun"]
        loop.draws.state, self._act_draws.state = saved["draws"]
        loop.status = DIVERGED if saved["has_diverged"] else FULL


def _is_finite(function: LearnedFunction) -> bool:
    with np.errstate(all="ignore"):
        return bool(np.abs(function.core.values()).sum() < TOO_LARGE)
