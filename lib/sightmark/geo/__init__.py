"""Geodesy, close-up ranking, localization and naming, at the NumPy level."""
