import json
from typing import TypedDict

from tejun import sdk


class Posted(TypedDict):
    ids: list[str]


def check(step: sdk.StepCheck) -> None:
    if str(step.inputs.get("room")).startswith("#"):
        step.report("room", "a room's name has no #", "leave it out")


@sdk.traits(idempotent=False, secret="token", hidden="base_url", check=check)
def post(room: str, text: str, ctx: sdk.Context, *, token: str | None = None, base_url: str | None = None) -> Posted:
    """Post `text` to an Acme room, and return the `ids` of the messages. A long text is split."""
    url = sdk.service_url(base_url, "ACME_BASE_URL", "https://api.acme.example") + "/messages"
    key = sdk.credential(ctx, token, "ACME_TOKEN", "token")
    headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    ids: list[str] = []
    for piece in sdk.split_message(text, 200):
        with sdk.mark_partial_effects(bool(ids)):
            body = json.dumps({"room": room, "text": piece}).encode()
            response = sdk.send(ctx, "POST", url, headers=headers, body=body)
            if response.status != 200:
                raise sdk.status_error(response)
            if "id" not in (receipt := response.json_object()):
                raise sdk.unexpected_reply(response, "Acme's receipt")
        ids.append(receipt["id"])
    return {"ids": ids}
