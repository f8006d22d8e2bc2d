"""The ready-made model for a target that is 0 or 1."""

from nexting.models.model import Model


class Classifier(Model):
    """Predicts the probability of a 1 from a stream of rows, with nothing to tune.

    Rows may hold numbers, text and times, in any units, and may gain, lose or miss columns.
    """

    binary = True
