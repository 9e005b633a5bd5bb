"""Watches a run's events and prints them for a person."""
