"""Scores a database against labels or true positions."""
