"""From the `model` input to adapters, and falling back from one to the next."""

from collections.abc import Callable
from typing import TypeVar

from tejun.net import HttpError
from tejun.net.services import mark_partial_effects
from tejun.tasks.budget import BudgetExceeded
from tejun.tasks.context import Context
from tejun.tasks.errors import PermanentError, RetryableError

from .anthropic import Anthropic
from .gemini import Gemini
from .model import Model, TokenUsage
from .openai import Ollama, OpenAI

T = TypeVar("T")

PROVIDERS: dict[str, type[Model]] = {
    "gemini": Gemini,
    "openai": OpenAI,
    "anthropic": Anthropic,
    "ollama": Ollama,
}


def choose_models(ctx: Context, model: str | list[str], base_url: str | None, api_key: str | None) -> list[Model]:
    """The models to try, which all add to one `usage`.

    `base_url` and `api_key` belong to the first model's provider, so that no provider gets another's key.
    """
    names = [name.strip() for name in ([model] if isinstance(model, str) else model)]
    if not names:
        raise PermanentError("`model` is an empty list; name at least one model")
    providers = [_provider(name) for name in names]
    usage = TokenUsage(input_tokens=0, output_tokens=0, cost=None)
    return [
        provider(ctx, name, usage, base_url, api_key) if provider is providers[0] else provider(ctx, name, usage)
        for name, provider in zip(names, providers, strict=True)
    ]


def first_success(models: list[Model], use: Callable[[Model], T]) -> T:
    """Use each model in turn until one succeeds. None follows one whose tools have run, lest they run twice."""
    errors: list[Exception] = []
    for model in models:
        if errors:
            model.ctx.log(f"{errors[-1]}; falling back to {model.full_name}")
        try:
            return use(model)
        except (PermanentError, RetryableError, HttpError, ConnectionError, TimeoutError) as error:
            is_over_budget = isinstance(error, BudgetExceeded)
            if not is_over_budget:
                error.args = (f"{model.full_name}: {error}",)
            if is_over_budget or model.has_acted or len(models) == 1:
                with mark_partial_effects(model.has_acted):
                    raise
            errors.append(error)
    message = "every model failed: " + "; ".join(map(str, errors))
    waits = [getattr(each, "retry_after", None) or 0 for each in errors if not isinstance(each, PermanentError)]
    raise RetryableError(message, retry_after=min(waits) or None) if waits else PermanentError(message)


def _provider(full_name: str) -> type[Model]:
    provider, _, name = full_name.partition("/")
    if not name or provider.lower() not in PROVIDERS:
        raise PermanentError(
            f'the model "{full_name}" must be written PROVIDER/NAME, with one of {", ".join(PROVIDERS)}; '
            "for another OpenAI-compatible server, write openai/NAME and give its `base_url`"
        )
    return PROVIDERS[provider.lower()]
