"""Gymnasium environments as plants."""
