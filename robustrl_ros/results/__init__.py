"""What a run or a study leaves on disk, and its summary."""
