"""Runs the stages in order, and only those whose inputs or settings have changed."""
