"""An agent as kernels see it. They are compiled once, and call its algorithm by address."""

import math
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import types

from nexting.compiler.cache import digest, source_digest
from nexting.compiler.entry import as_row
from nexting.compiler.generic import Generic
from nexting.compiler.jit import inline, kernel
from nexting.compiler.native import call, native
from nexting.compiler.rows import is_valid
from nexting.compiler.simd import dot
from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct
from nexting.control.curiosity import Curiosity
from nexting.control.draws import Draws
from nexting.control.heads import Heads
from nexting.control.policies import Policy
from nexting.control.scaling import Scaling
from nexting.features.compiled import CompiledMap
from nexting.learners.method import DIVERGED, FULL, LEARNED
from nexting.state import array

SOURCES = source_digest(__name__)


class Loop(Struct):
    """The way from an observation to features, and on to the algorithm and its action."""

    inputs: int
    largest_square: float  # of an observation's length, and of its features'
    largest_reward: float
    largest_discount: float = 1.0  # any larger one counts as this
    checks_features: bool
    features: CompiledMap
    scaling: Scaling
    curiosity: Curiosity
    draws: Draws
    scaled: Floats = array("scaled inputs")
    action: Floats = array("parts")
    steps: int
    has_begun: bool
    status: int  # after the last step. FULL is for Python to `grow` before the next.
    algorithm: int  # a struct's address, and then that of the function which steps it
    address: int

    def use(self, algorithm: "Algorithm") -> None:
        self.held = algorithm
        self.algorithm, self.address = algorithm._address, _compiled(algorithm._numba_type_).address

    @inline
    def sense(self, x: Floats, learns: bool) -> bool:
        """Build x's features. False for a bad x, which has then changed nothing."""
        features = self.features
        if not is_valid(x, self.inputs, self.largest_square):
            return False
        if self.scaling.scales_inputs:
            self.scaling.inputs(x, learns, self.scaled)
            x = self.scaled
        features.count = features.encode(x)
        values = features.values[: features.count]
        return not self.checks_features or dot(values, values) < self.largest_square

    @inline
    def step(self, x: Floats, reward: float, discount: float, begins: bool) -> bool:
        """Learn, and choose `action`. False if it did nothing, or diverged."""
        is_sound = 0 <= discount <= 1 and abs(reward) <= self.largest_reward
        if not (self.status == LEARNED and is_sound and self.sense(x, True)):
            return False
        if begins or not self.has_begun:
            reward, discount, begins = 0.0, 0.0, True
        discount = min(discount, self.largest_discount)
        is_curious = self.curiosity.weight > 0 and not begins
        bonus = self.curiosity.bonus(self.scaled, reward, discount) if is_curious else 0.0
        reward = self.scaling.reward(reward, discount, begins) + bonus
        self.steps, self.has_begun = self.steps + (not begins), True
        given = self.algorithm, self, reward, discount, np.int64(begins)
        self.status = int(call(self.address, given))
        return self.status != DIVERGED


class Algorithm(Generic):
    """A subclass has the `@inline` method

        step(loop, reward, discount, begins)

    which learns from the arrival of `loop.features`, writes `loop.action`, and returns an outcome.
    """

    policy: Policy
    acting: Heads  # whose outputs the policy reads

    if TYPE_CHECKING:

        def step(self, loop: Loop, reward: float, discount: float, begins: bool) -> int: ...

    @inline
    def outcome(self, is_stable: bool, learning: Heads) -> int:
        outputs = self.acting.outputs
        if not (is_stable and dot(outputs, outputs) < math.inf):
            return DIVERGED
        return FULL if learning.method.is_full() else LEARNED


@cache
def _compiled(kind: Any) -> Any:
    def step(words: Any) -> float:
        algorithm, loop, reward, discount, begins = words
        return float(algorithm.step(loop, reward, discount, begins != 0))

    kinds = kind, Loop._numba_type_, types.float64, types.float64, types.int64
    return native(step, kinds, digest(SOURCES, str(kind)))


@kernel
def step_one(loop: Loop, given: Any, reward: float, discount: float, begins: bool) -> int:
    """A numbered action, or 0 for a continuous one; -1 if `Loop.step` gave False."""
    if not loop.step(as_row(given), reward, discount, begins):
        return -1
    return int(min(max(loop.action[0], 0.0), 2.0**31))


@kernel
def sense_one(loop: Loop, given: Any) -> bool:
    return loop.sense(as_row(given), False)


@kernel
def peek(heads: Heads, features: CompiledMap, out: Floats) -> None:
    heads.peek(features, out)


@kernel
def choose(policy: Policy, outputs: Floats, draws: Draws, explores: bool, action: Floats) -> None:
    if explores:
        policy.draw(outputs, draws, action)
    else:
        policy.prefer(outputs, action)
