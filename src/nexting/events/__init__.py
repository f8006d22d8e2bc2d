"""Predicts which sessions of an event log will escalate. Cowrie's log is one profile."""
