"""What a model predicts: a number, a probability, or classes. Only the head knows the task."""
