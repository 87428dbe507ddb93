"""Camera poses from colour, with or without depth, for inputs that come without any."""
