"""Finds a workflow's mistakes without running it."""

from .checker import check_workflow
from .credentials import keys_in, looks_random
from .discovery import find_workflows

__all__ = ["check_workflow", "find_workflows", "keys_in", "looks_random"]
