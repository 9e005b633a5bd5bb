"""Watches a run's events and prints them for a person."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .article import ArticleLog

__all__ = ["ArticleLog"]


def __getattr__(name: str) -> Any:
    # Every command imports this package, and few of them draw diagrams.
    if name == "ArticleLog":
        from .article import ArticleLog

        return ArticleLog
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
