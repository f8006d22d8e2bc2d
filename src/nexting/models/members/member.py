"""What a member is. docs/writing-a-member.md shows how to write one."""

from typing import Any, ClassVar

from nexting.compiler.sparse import Floats
from nexting.compiler.structs import Struct, virtual
from nexting.models.encoding.encoder import Encoder, Growth
from nexting.models.encoding.replay_buffer import ReplayBuffer
from nexting.models.example import Example
from nexting.models.heads.head import Head
from nexting.models.standing import Standing


class Member(Struct):
    """A method that votes. Its settings and its state are its fields, and are saved by name.

    Arrays whose dimensions are "features", "columns", "outputs" or "series" grow with the model.
    `predict`, `learn` and `explain` are compiled. `scores` has a score for each output.
    """

    casts: int = 1  # votes, whose scores come one after another
    replays: bool = False  # whether it learns from the replay buffer
    follows: bool = False  # whether it is to `follow` the labels
    is_due: bool  # it sets this to have `maintain` called
    place: int  # of its first vote among the example's
    standing: Standing
    head: Head
    buffer: ReplayBuffer

    title: ClassVar[str] = ""  # its name in a model, which is by default the class's
    trial: ClassVar[int] = 0  # labels after which it sleeps if it has earned nothing. 0 is never.
    transient: ClassVar[tuple[str, ...]] = ("head", "buffer")
    name: str

    def __new__(cls, *_: Any, **__: Any) -> Any:
        self = super().__new__(cls)
        self.name, self.standing = cls.title or cls.__name__, Standing(cls.trial)
        return self

    def attach(self, head: Head, buffer: ReplayBuffer, encoder: Encoder | None) -> None:
        """Take what it needs of the model, which has just made, loaded or grown its arrays."""
        self.head, self.buffer = head, buffer

    @virtual
    def predict(self, example: Example, scores: Floats) -> None:
        """Change nothing but `scores`, which start as the baseline's, and the example's notes."""

    @virtual
    def learn(self, example: Example, scores: Floats) -> None:
        """From `example.target`. It has just predicted these `scores`."""

    @virtual
    def follow(self, example: Example) -> None:
        """Take in `example.y`, which comes even if it was never predicted."""

    @virtual
    def explain(self, example: Example, scores: Floats, output: int, shares: Floats) -> float:
        """Add what lay behind its votes, times their shares, to `example.parts` by column, or
        to `example.scratch` by feature. Returns how much of the baseline those carry on.
        """
        return 0.0

    def grow(self, growth: Growth) -> None:
        """Follow the features to their new places, beyond what `resize` does."""

    def renew(self, features: slice) -> None:
        """Start afresh on features that are about to mean something else."""

    def refit(self, forget: bool) -> None:
        """The replay buffer has a new encoding. With `forget`, its older rows proved stale."""

    def maintain(self) -> None:
        """Do in Python what `learn` could not."""

    def vote_names(self) -> list[str]:
        return [self.name]
