"""The token scene: its type, edits, rendering and files."""
