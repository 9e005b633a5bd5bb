"""What a pool tells whoever keeps count of its work."""

from tejun.engine.result import Usage


class PoolObserver:
    """This one keeps no count. The methods are called on several threads at once."""

    def run_came_to_rest(self, run_id: str) -> None:
        """It has ended, or waits for an answer."""

    def model_was_called(self, workflow: str, usage: Usage) -> None:
        """Once for each call, however often its run is replayed."""
