"""The `line.push` and `line.content` tasks, on LINE's Messaging API."""

import json
from collections.abc import Iterator
from typing import TypedDict
from urllib.parse import quote
from uuid import UUID, uuid5

from tejun import Context, PermanentError, RetryableError, traits
from tejun.net import HttpError, Response, send, status_error
from tejun.net.services import address, credential, json_object, mark_partial_effects, missing, unexpected

MAX_TEXT_UNITS = 5000
"""LINE counts UTF-16 code units, so most emoji count as two."""
MESSAGES_PER_REQUEST = 5
MAX_MESSAGES = 100
TOKEN_VARIABLE = "LINE_CHANNEL_ACCESS_TOKEN"


class PushOutputs(TypedDict):
    ids: list[str]


class ContentOutputs(TypedDict):
    data: bytes
    media_type: str


@traits(idempotent=True, secret="token", hidden="base_url", cache_ignores_source=True)
def push(to: str, text: str, ctx: Context, *, token: str | None = None, base_url: str | None = None) -> PushOutputs:
    """Send `text` to a LINE user, group or room, and return the `ids` of the messages sent.

    A text too long for one message is split. `token` defaults to LINE_CHANNEL_ACCESS_TOKEN.

    Safe to retry and resume for 24 hours: each request carries a retry key, by which LINE drops a repeat.
    A wrong token or recipient, and a used-up monthly quota, are never retried.
    """
    url = address(base_url, "LINE_BASE_URL", "https://api.line.me") + "/v2/bot/message/push"
    headers = _authorization(ctx, token) | {"content-type": "application/json"}
    messages = [{"type": "text", "text": piece} for piece in _pieces(text) if piece.strip()]
    if not messages:
        raise PermanentError("`text` is empty, and LINE sends no empty message")
    if len(messages) > MAX_MESSAGES:
        raise PermanentError(f"`text` would take {len(messages):,} messages; the limit is {MAX_MESSAGES}")
    ids: list[str] = []
    for start in range(0, len(messages), MESSAGES_PER_REQUEST):
        body = json.dumps({"to": to.strip(), "messages": messages[start : start + MESSAGES_PER_REQUEST]})
        # The body is a part of the key: after a resume, a step with something else to say must be heard.
        key = uuid5(UUID(ctx.idempotency_key), f"{start}:{body}")
        with mark_partial_effects(start > 0):
            keyed = headers | {"x-line-retry-key": str(key)}
            ids += _sent_ids(send(ctx, "POST", url, headers=keyed, body=body.encode()))
    return {"ids": ids}


@traits(idempotent=True, secret="token", hidden="base_url", cache_ignores_source=True)
def content(message_id: str, ctx: Context, *, token: str | None = None, base_url: str | None = None) -> ContentOutputs:
    """Fetch the photo, video, audio or file of a LINE message, and return its `data` and `media_type`.

    `token` defaults to LINE_CHANNEL_ACCESS_TOKEN. LINE deletes content after a while, so fetch it soon.
    Safe to retry, which helps when a video is not ready yet.
    """
    base = address(base_url, "LINE_DATA_BASE_URL", "https://api-data.line.me")
    url = f"{base}/v2/bot/message/{quote(message_id.strip(), safe='')}/content"
    response = send(ctx, "GET", url, headers=_authorization(ctx, token))
    if response.status == 202:
        raise RetryableError(f"LINE is still preparing the content of message {message_id}")
    if response.status != 200:
        raise _error(response)
    media_type = response.headers.get("content-type", "application/octet-stream").partition(";")[0]
    return {"data": response.body, "media_type": media_type.strip().lower()}


def _authorization(ctx: Context, token: str | None) -> dict[str, str]:
    if not (token := credential(ctx, token, TOKEN_VARIABLE)):
        raise missing(TOKEN_VARIABLE, "token")
    return {"authorization": f"Bearer {token}"}


def _pieces(text: str) -> Iterator[str]:
    """The text in pieces that fit, cut after a line, sentence or word where one ends near the limit."""
    start = 0
    while start < len(text):
        units = text[start : start + MAX_TEXT_UNITS].encode("utf-16-le", "replace")
        piece = units[: 2 * MAX_TEXT_UNITS].decode("utf-16-le", "ignore")  # Half an emoji waits for the next.
        if start + len(piece) < len(text):
            ends = (piece.rfind(mark, len(piece) * 3 // 4) + 1 for mark in "\n。 ")
            piece = piece[: next(filter(None, ends), len(piece))]
        yield piece
        start += len(piece)


def _sent_ids(response: Response) -> list[str]:
    # 409 says that an earlier attempt got through.
    if response.status not in (200, 409):
        raise _error(response)
    body = json_object(response)
    if response.status == 200 and "sentMessages" not in body:
        raise HttpError(unexpected(response, "LINE's receipt"))
    return [str(message["id"]) for message in body.get("sentMessages", ())]


def _error(response: Response) -> Exception:
    body = json_object(response)
    details = [f"{each.get('property')}: {each.get('message')}" for each in body.get("details") or ()]
    reason = "; ".join([str(body["message"]), *details]) if "message" in body else None
    error = status_error(response, reason)
    return PermanentError(str(error)) if "monthly limit" in (reason or "") else error
