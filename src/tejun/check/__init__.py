"""Finds a workflow's mistakes without running it."""

from .checker import check_workflow
from .credentials import keys_in, looks_random

__all__ = ["check_workflow", "keys_in", "looks_random"]
