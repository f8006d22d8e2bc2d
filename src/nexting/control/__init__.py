"""Agents that learn to act: Sarsa, Q-learning and actor-critic, from the parts of prediction."""
