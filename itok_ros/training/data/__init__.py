"""Labelled clips for training and evaluation, simulated or recorded."""
