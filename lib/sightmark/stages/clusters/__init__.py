"""From verified pairs to landmarks: KNN-SCAN, and what comes before and after it."""
