"""The parts of a `Forecaster`: frames become rows, a panel makes paths of those, and it learns."""
