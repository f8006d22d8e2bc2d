"""The ready-made model for a target that is 0 or 1."""

from typing import Any

import numpy as np

from nexting.compiler.sparse import Floats
from nexting.errors import InputError
from nexting.models.heads.probability import ProbabilityHead
from nexting.models.model import Model


class Classifier(Model[float]):
    """Predicts the probability of a 1 from a stream of rows, with nothing to tune.

    It takes the rows and the settings that a `Regressor` does. Labels are 0 and 1, or False and
    True.

    >>> model = nx.Classifier()
    >>> for t in range(300):
    ...     _ = model.learn({"note": ["win a prize", "lunch at noon"][t % 3 > 0]}, t % 3 == 0)
    >>> model.predict({"note": "win a prize"}) > 0.9
    True

    Its members vote by stacking: Breiman (1996), "Stacked regressions".
    """

    def _new_head(self) -> ProbabilityHead:
        return ProbabilityHead()

    def _label(self, y: Any) -> float:
        is_plain = isinstance(y, (float, int)) and (y == 0 or y == 1)
        return float(y) if is_plain else self._labels(y, None).item()

    def _labels(self, y: Any, count: int | None) -> Floats:
        labels = super()._labels(y, count)
        if (odd := labels[np.isfinite(labels) & (labels != 0) & (labels != 1)]).size:
            raise InputError(
                f"A Classifier's labels are 0 and 1, or False and True, not {odd[0]:g}. "
                "For other labels, use nx.MultiClassifier."
            )
        return labels
