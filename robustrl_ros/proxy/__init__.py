"""Stages between a benchmark and a model server."""
