"""A file for each trainer, which registers an importer for each file that the trainer writes."""
