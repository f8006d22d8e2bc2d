"""The compiled loops of the learners."""
