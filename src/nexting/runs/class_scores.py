"""Scores that only classes have: AUC, precision and recall, and which are taken for which."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats, Indices
from nexting.reports.timeline import ratio
from nexting.state import Saveable, array

BINS, LARGEST_LOGIT = 2048, 16.0
THRESHOLDS = 0.01, 0.1, 0.5, 0.9
CONFUSIONS_SHOWN = 10


class Ranking(Saveable):
    """How many zeros and ones were given each probability, in fine steps of its log odds."""

    counts: Indices = array(2, BINS, dtype=np.int64)

    def __init__(self) -> None:
        self.allocate()

    def add(self, y: Floats, chances: Floats) -> None:
        np.add.at(self.counts, (y.astype(np.int64), _bins(chances)), 1)

    def describe(self) -> dict[str, Any]:
        """Precision and recall are of calling a 1 from a probability of a half."""
        zeros, ones = self.counts.astype(np.float64)
        in_order = ones @ (np.cumsum(zeros) - zeros / 2)
        by_threshold = [self._calling_from(threshold) for threshold in THRESHOLDS]
        half = self._calling_from(0.5)
        return {
            "auc": float(ratio(in_order, zeros.sum() * ones.sum())),
            "precision": half["precision"],
            "recall": half["recall"],
            "thresholds": by_threshold,
        }

    def _calling_from(self, threshold: float) -> dict[str, float]:
        called = self.counts[:, _bins(np.array([threshold]))[0] :].sum(axis=1)
        precision, recall = ratio(
            called[1], np.array([called.sum(), self.counts[1].sum()])
        ).tolist()
        return {
            "threshold": threshold,
            "rows": int(called.sum()),
            "precision": precision,
            "recall": recall,
        }


def _bins(chances: Floats) -> Indices:
    with np.errstate(divide="ignore"):
        logits = np.log(chances) - np.log1p(-chances)
    return np.asarray((BINS / 2 * (1 + logits / LARGEST_LOGIT)).clip(0, BINS - 1), np.int64)


class Confusions(Saveable):
    counts: Indices = array("classes", "classes", dtype=np.int64)  # actual, then predicted

    def __init__(self) -> None:
        self.log_loss = 0.0  # summed
        self.allocate(classes=0)

    def add(self, y: Floats, predicted: Floats, log_losses: Floats) -> None:
        pairs = y.astype(np.int64), predicted.astype(np.int64)
        self.make_room_for(classes=int(np.max(pairs, initial=-1)) + 1)
        np.add.at(self.counts, pairs, 1)
        self.log_loss = float(np.cumsum([self.log_loss, *log_losses.tolist()])[-1])

    def describe(self, labels: Sequence[Any]) -> dict[str, Any]:
        counts = np.zeros((len(labels), len(labels)), np.int64)
        size = min(len(labels), len(self.counts))
        counts[:size, :size] = self.counts[:size, :size]
        right, rows = counts.diagonal(), counts.sum(axis=1)
        precision, recall = (ratio(right, total).tolist() for total in (counts.sum(axis=0), rows))
        wrong = counts - np.diag(right)
        commonest = np.argsort(-wrong, axis=None, kind="stable")[:CONFUSIONS_SHOWN]
        return {
            "classes": {
                str(labels[k]): {
                    "rows": int(rows[k]),
                    "precision": precision[k],
                    "recall": recall[k],
                }
                for k in np.argsort(-rows, kind="stable").tolist()
            },
            "confusions": [
                {"actual": str(labels[i]), "predicted": str(labels[j]), "rows": int(wrong[i, j])}
                for i, j in (divmod(place, len(labels)) for place in commonest.tolist())
                if wrong[i, j]
            ],
        }
