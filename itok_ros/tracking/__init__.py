"""Camera poses from colour and depth, for inputs that come without any."""
