"""Running the notebooks, keeping and checking their results, and reporting the verdicts."""
