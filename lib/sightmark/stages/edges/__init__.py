"""Verified pairs of photos, from inverted files over bounded blocks."""
