"""Readers of photos, metadata and gazetteers."""
