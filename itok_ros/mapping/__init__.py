"""The persistent object map."""
