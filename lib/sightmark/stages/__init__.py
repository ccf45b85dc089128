"""One module a stage: DataFrames in, DataFrames out."""
