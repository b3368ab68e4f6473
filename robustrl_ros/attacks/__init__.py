"""Attacks. Importing this registers the built-in ones."""
