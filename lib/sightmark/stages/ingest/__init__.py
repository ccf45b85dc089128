"""Ingest: files and tables in, one row a photo out. Each step is one Spark action."""
