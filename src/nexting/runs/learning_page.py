"""The HTML report of `learn` and `predict`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from nexting.reports.sections import standard_sections
from nexting.runs.pages import table_page

if TYPE_CHECKING:
    from nexting.runs.learning import Learning


def learning_page(run: "Learning", summary: Mapping[str, Any]) -> str:
    return table_page(
        f"Predicting {summary['target']}", summary, standard_sections(run.scores.recorder)
    )
