"""Frames, stages, seeds, units and registries. Imports nothing else of ours."""
