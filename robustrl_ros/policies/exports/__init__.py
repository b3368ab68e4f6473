"""Cards from the files that legged trainers export, with a file for each trainer."""
