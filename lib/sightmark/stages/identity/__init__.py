"""Gives tonight's groups their lasting ids, applies the overrides, and tells what changed."""
