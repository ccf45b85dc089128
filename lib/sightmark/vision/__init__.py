"""Features, vocabulary, retrieval and verification, at the NumPy level."""
