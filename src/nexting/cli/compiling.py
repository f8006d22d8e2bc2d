"""A first run's wait: it says why, and has another core compile a part of the model."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from nexting.cli.terminal import warn

COMPILING = "This is the first run of its kind, so it is compiling. That takes some seconds."


@contextmanager
def compiling(hidden: bool, has_members: bool) -> Iterator[None]:
    """Does nothing unless the cache lacks some code."""
    from numba.core.event import Listener, install_listener

    class First(Listener):  # type: ignore[misc]
        has_come = False

        def on_start(self, event: object) -> None:
            if not (self.has_come or hidden):
                warn(COMPILING)
            if not self.has_come and has_members:
                streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
                child = subprocess.Popen([sys.executable, "-P", "-m", __name__], **streams)  # type: ignore[call-overload]
                stack.callback(stack.enter_context(child).terminate)
            self.has_come = True

        def on_end(self, event: object) -> None:
            pass

    with ExitStack() as stack, install_listener("numba:compile", First()):
        yield


def _compile_members() -> None:
    """Those that a run comes to last, which it then finds in the cache."""
    from nexting.models import recipe
    from nexting.models.encoding.clock import Clock
    from nexting.models.members.least_squares import LeastSquares
    from nexting.models.members.neighbours import Neighbours
    from nexting.models.members.trees import Trees

    Clock()
    recipe.network()
    for kind in Trees, Neighbours, LeastSquares:
        kind.__new__(kind)
    for _, _, make in recipe.linear_members(is_number=True):
        make()


if __name__ == "__main__":
    _compile_members()
