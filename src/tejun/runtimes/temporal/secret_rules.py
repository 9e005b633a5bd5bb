"""A history holds no secret, so a run can use only those that its workers can find for themselves."""

import os
from typing import Any

from tejun.language import Workflow, WorkflowError
from tejun.tasks.masking import credentials
from tejun.tasks.masking.secrets import Secrets


class WorkerSecrets(Secrets):
    """What has no name is known to one worker only, so a value that holds it cannot be sent to another."""

    @classmethod
    def of_run(cls, workflow: Workflow, run_id: str) -> Secrets:
        secrets = cls.of(workflow)
        secrets.salt = run_id
        return secrets

    def _learn(self, name: str | None, value: str) -> None:
        super()._learn(name or None, value)


def secrets_to_start_with(workflow: Workflow, inputs: dict[str, Any], run_id: str) -> Secrets:
    """The client's secrets, each under a name that a worker can look up. Raises `WorkflowError` if one has none."""
    secrets = WorkerSecrets.of_run(workflow, run_id)
    for file in workflow.files.values():
        for step in file.all_steps.values():
            if step.secret:
                raise WorkflowError(
                    f'{step.at}: the result of "{step.id}" is secret, and Temporal would keep it in the history; '
                    "fetch and use the secret within one task, or run without Temporal"
                )
        if any(credentials.written_in(file)):
            raise WorkflowError(
                f"{file.source.name} has a password or key written in it, and Temporal would keep that in the "
                "history; write ${secrets.NAME} there, and set that variable on the workers"
            )
    for name, value in inputs.items():
        for text in credentials.of_workflow_inputs(workflow, {name: value}):
            if not _is_named(secrets, text) and not _learn_from_environment(secrets, text, str(value)):
                raise WorkflowError(
                    f'the input "{name}" holds a secret, and Temporal would keep it in the history; set an environment '
                    "variable to the same value, here and on the workers, and only that variable's name is sent"
                )
    return secrets


def _is_named(secrets: Secrets, text: str) -> bool:
    return secrets.spans(text) == [(0, len(text))]


def _learn_from_environment(secrets: Secrets, text: str, whole: str) -> bool:
    names = [name for name, value in sorted(os.environ.items()) if value in (text, whole)]
    return bool(names and secrets.get(names[0]))
