"""Spark itself: the session, its JARs, and tables moving between DataFrames and storage."""
