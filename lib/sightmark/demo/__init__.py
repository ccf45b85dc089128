"""A seeded synthetic city: photos, metadata and the truth about both."""
