"""Many conditions, and what they mean: sweeps, margins, searches and comparisons."""
