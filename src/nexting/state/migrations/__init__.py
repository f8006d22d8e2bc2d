"""The only code that knows an old format. It works on plain trees, and imports no class.

A migration maps a tag to a function from that node's fields to the node that takes its place. The
innermost nodes go first, and a tag with no function is kept as it is.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from nexting.state.codec import VERSION, Node, rewritten
from nexting.state.migrations import v1_learners, v1_models, v1_runs

Migration = Mapping[str, Callable[[dict[str, Any]], Any]]

MIGRATIONS: dict[int, Migration] = {  # from each version to the next
    1: {
        **v1_learners.MIGRATION,
        **v1_models.MIGRATION,
        **v1_runs.MIGRATION,
    },
}


def migrate(tree: Any, version: int) -> Any:
    for old in range(version, VERSION):
        tree = rewritten(tree, partial(_upgraded, MIGRATIONS[old]))
    return tree


def _upgraded(migration: Migration, node: Node) -> Any:
    return migration[node.tag](node.fields) if node.tag in migration and not node.own else node
