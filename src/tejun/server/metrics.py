"""The server's figures, for Prometheus. They are kept in its own process, which hears of all that its workers do."""

from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from tejun.control.folder.workflow_folder import WorkflowFolder
from tejun.control.workers.observer import PoolObserver
from tejun.control.workers.pool import RunPool
from tejun.engine.result import Usage
from tejun.storage.database import StoreError
from tejun.storage.store import Store
from tejun.storage.triggers.firings import ERRORS
from tejun.triggers.origins import by_origin

from .health import Health

OUTCOMES = ("succeeded", "failed", "cancelled", "needs_person")
DURATION_BUCKETS = (0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600)


class RunCounts(PoolObserver):
    """What has happened since this server started."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._runs = Counter("tejun_runs", "Runs that ended.", ["workflow", "outcome"], registry=None)
        self._seconds = Histogram(
            "tejun_run_duration_seconds",
            "From when a run was accepted to its end, with its waits.",
            ["workflow"],
            buckets=DURATION_BUCKETS,
            registry=None,
        )
        self._tokens = Counter("tejun_tokens", "Tokens of model calls.", ["workflow", "direction"], registry=None)
        self._cost = Counter(
            "tejun_cost", "The cost of calls to models that have a price.", ["workflow"], registry=None
        )

    def run_came_to_rest(self, run_id: str) -> None:
        run = self._store.info(run_id)
        if run.ended:
            self._runs.labels(run.workflow, "needs_person" if run.needs_person else run.status).inc()
            self._seconds.labels(run.workflow).observe(max(run.ended - run.started, 0))

    def model_was_called(self, workflow: str, usage: Usage) -> None:
        self._tokens.labels(workflow, "input").inc(max(usage.input_tokens, 0))
        self._tokens.labels(workflow, "output").inc(max(usage.output_tokens, 0))
        self._cost.labels(workflow).inc(max(usage.cost or 0, 0))

    def start_at_zero(self, workflow: str) -> None:
        """Prometheus sees no increase in a series that first appears at 1."""
        for outcome in OUTCOMES:
            self._runs.labels(workflow, outcome)
        self._seconds.labels(workflow)
        self.model_was_called(workflow, Usage())

    def collect(self) -> Iterator[Metric]:
        for each in (self._runs, self._seconds, self._tokens, self._cost):
            for family in each.collect():
                family.samples = [sample for sample in family.samples if not sample.name.endswith("_created")]
                yield family


class ServerMetrics:
    """The counts, and how things stand when Prometheus asks."""

    def __init__(self, counts: RunCounts, folder: WorkflowFolder, pool: RunPool, health: Health) -> None:
        self._counts = counts
        self._folder = folder
        self._pool = pool
        self._health = health
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def collect(self) -> Iterator[Metric]:
        entries, load = list(self._folder.entries.values()), self._pool.load()
        for entry in entries:
            self._counts.start_at_zero(entry.identity)
        yield from self._counts.collect()
        yield self._trigger_errors()
        yield GaugeMetricFamily("tejun_healthy", "1 if /healthz answers 200.", not self._health.problem())
        broken = sum(entry.broken for entry in entries)
        yield GaugeMetricFamily("tejun_workflows_broken", "Workflow files that do not load.", broken)
        yield GaugeMetricFamily("tejun_queue_depth", "Runs that wait for a worker.", load.queued)
        yield GaugeMetricFamily("tejun_queue_age_seconds", "The longest of their waits.", load.queued_seconds)
        yield GaugeMetricFamily("tejun_runs_executing", "Runs that have a worker.", load.executing)
        yield GaugeMetricFamily("tejun_runs_sleeping", "Runs that wait for a time.", load.sleeping)
        with suppress(StoreError):  # The other figures matter most when the journal cannot be read.
            waiting, unsettled = self._pool.store.count_awaiting_people()
            yield GaugeMetricFamily("tejun_runs_waiting", "Runs that wait for an approval.", waiting)
            yield GaugeMetricFamily("tejun_runs_needing_person", "Runs with a step of unknown outcome.", unsettled)

    def _trigger_errors(self) -> Metric:
        served = (
            (entry.identity, origin, outcome)
            for entry in list(self._folder.entries.values())
            if entry.runner
            for origin, _ in by_origin(entry.runner.definition)
            for outcome in ERRORS
        )
        family = CounterMetricFamily(
            "tejun_trigger_errors",
            "Requests that were refused, times that were missed, and failures to start a run.",
            labels=["workflow", "trigger", "outcome"],
        )
        for labels, count in (dict.fromkeys(served, 0) | self._pool.firings.errors()).items():
            family.add_metric(labels, count)
        return family
