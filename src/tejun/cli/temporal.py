"""What `run`, `approve` and `cancel` do with `--temporal`."""

import argparse
from shlex import join

from tejun.engine.events import Event
from tejun.language import WorkflowError, accept_inputs, load_workflow
from tejun.runtimes.temporal import TemporalRun, TemporalRunner, TemporalStore
from tejun.tasks.approval import Answer
from tejun.tasks.catalog import Catalog

from .common import FAILED, SUCCEEDED, print_diagnostics, print_json, say, unstarted
from .foreground import Foreground, temporal_option
from .inputs import read_inputs
from .prompt import user_name

_UP_TO_THE_WORKERS = ("unknown-task", "task-import")


def run(args: argparse.Namespace) -> int:
    foreground = _foreground(args)
    if args.no_store:
        raise WorkflowError("--no-store cannot go with --temporal, which keeps every run's history")
    workflow = load_workflow(args.file)
    given = read_inputs(args, workflow)
    inputs = accept_inputs(workflow, given)
    if not args.quiet:
        from tejun.check import check_workflow

        findings = check_workflow(workflow, catalog=Catalog(workflow, tasks=args.tasks))
        print_diagnostics(each._replace(severity="warning") for each in findings if each.rule not in _UP_TO_THE_WORKERS)
    if args.dry_run:
        from .plan import show_plan

        return show_plan(workflow, inputs, as_json=args.json)
    started = TemporalRunner(workflow, args.temporal, **foreground.runner_options()).start(given)
    return _detach(started, args) if args.detach else foreground.execute(started)


def approve(args: argparse.Namespace) -> int:
    foreground = _foreground(args)
    attached = _attach(foreground, args)
    attached.answer(Answer(not args.reject, user_name(), args.comment), args.step)
    return foreground.execute(attached)


def cancel(args: argparse.Namespace) -> int:
    foreground = _foreground(args)
    statuses: list[str] = []
    foreground.listeners.append(lambda event: statuses.append(event.status) if event.kind == "run_finished" else None)
    attached = _attach(foreground, args)
    attached.cancel()
    foreground.execute(attached)
    return SUCCEEDED if statuses == ["cancelled"] else FAILED


def _foreground(args: argparse.Namespace) -> Foreground:
    foreground = Foreground(args, args.temporal)
    if args.tasks and not args.quiet:
        say("note: --tasks does not reach the workers, which need their own: `tejun worker --tasks`")
    if args.quiet:
        foreground.listeners.append(_warn)  # Or an outage would look like a slow step.
    return foreground


def _warn(event: Event) -> None:
    if event.kind == "warning":
        say(f"warning: {event.data['message']}")


def _attach(foreground: Foreground, args: argparse.Namespace) -> TemporalRun:
    ask = foreground.runner_options().get("ask")
    return TemporalStore(args.temporal).attach(args.run, on_event=foreground.on_event, ask=ask)


def _detach(started: TemporalRun, args: argparse.Namespace) -> int:
    if args.json:
        print_json(unstarted("running") | {"run_id": started.id})
    else:
        print(started.id, flush=True)
    if not args.quiet:
        say(f"Started. To see how it goes:\n  {join(['tejun', 'show', started.id, *temporal_option(args.temporal)])}")
    return SUCCEEDED
