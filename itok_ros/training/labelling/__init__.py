"""Instance masks for a user's own recording, made by a larger and slower model."""
