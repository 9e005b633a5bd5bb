"""A user's own tasks, one with each value of `idempotent`."""

from contextvars import ContextVar

from tejun import Context, PermanentError, RetryableError, ServiceRegistry, task

REGISTRY = ServiceRegistry()
SERVICE = ContextVar("service")


def _task(name, **traits):
    @task(name, registry=REGISTRY, **traits)
    def send(key: str, text: str, ctx: Context, token: str = ""):
        """Send a text."""
        if token:
            ctx.log(f"sending with {token}")
        status, reply = SERVICE.get().request("/effect", {"key": key, "text": text, "token": token})
        if status != 200:
            kinds = {400: PermanentError, 408: RetryableError, 429: RetryableError, 503: RetryableError}
            raise kinds.get(status, RuntimeError)(reply["error"])
        return reply


_task("act", idempotent=False)
_task("safe", idempotent=True)
_task("unsaid")
