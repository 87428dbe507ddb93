"""Point maps and poses."""
