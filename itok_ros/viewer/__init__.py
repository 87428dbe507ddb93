"""Saved maps in Rerun, which is an extra: only `drawing` imports it."""
