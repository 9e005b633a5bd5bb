"""Finds a workflow's mistakes without running it."""

from .checker import check_workflow
from .files import find_workflows
from .schema import workflow_schema

__all__ = ["check_workflow", "find_workflows", "workflow_schema"]
