"""From a batch of frames to a token scene."""
