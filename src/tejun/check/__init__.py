"""Finds a workflow's mistakes without running it."""

from .checker import check_workflow
from .files import find_workflows

__all__ = ["check_workflow", "find_workflows"]
