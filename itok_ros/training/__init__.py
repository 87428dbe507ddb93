"""Simulated data, losses and the trainer."""
