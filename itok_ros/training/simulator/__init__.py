"""Random furnished rooms, rendered with colour, depth and instance ids."""
