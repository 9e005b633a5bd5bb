import hmac
import json
import re
from base64 import b64encode
from uuid import UUID

from support.http_server import Reply
from support.standins.base import StandIn, json_body, only, require

USER = "U" + "1f" * 16


class Line(StandIn):
    """`sent` lists each (recipient, text) delivered. `contents` maps a message's id to (bytes, media type)."""

    token = "line-token-9a31e5f7"
    channel_secret = "line-secret-47c0d2b8"
    user = USER

    def __init__(self):
        super().__init__()
        self.sent = []
        self.contents = {}
        self._accepted = {}
        self._events = 0

    @property
    def env(self):
        urls = {"LINE_BASE_URL": self.url, "LINE_DATA_BASE_URL": self.url}
        keys = {"LINE_CHANNEL_ACCESS_TOKEN": self.token, "LINE_CHANNEL_SECRET": self.channel_secret}
        return urls | keys | {"LINE_USER_ID": self.user}

    def event(self, said, user=USER):
        """The webhook event for a text or, given bytes, for a photo, which can then be fetched."""
        self._events += 1
        message = {"id": str(500_000_000_000_000_000 + self._events), "type": "text", "text": said}
        if isinstance(said, bytes):
            message = {"id": message["id"], "type": "image", "contentProvider": {"type": "line"}}
            self.contents[message["id"]] = said, "image/jpeg"
        return {
            "type": "message",
            "mode": "active",
            "timestamp": 1_798_000_000_000 + self._events,
            "webhookEventId": f"01J{self._events:023}",
            "deliveryContext": {"isRedelivery": False},
            "source": {"type": "user", "userId": user},
            "message": message | {"quoteToken": "q"},
        }

    def webhook(self, *events):
        """The body and headers with which LINE delivers these events."""
        body = json.dumps({"destination": "U" + "0" * 32, "events": events}, ensure_ascii=False).encode()
        signature = b64encode(hmac.digest(self.channel_secret.encode(), body, "sha256")).decode()
        return body, {"content-type": "application/json", "x-line-signature": signature}

    def error(self, status, message):
        return Reply(status, json={"message": message})

    def handle(self, request):
        require(request.headers.get("authorization") == f"Bearer {self.token}", "Authentication failed.", 401)
        if request.path == "/v2/bot/message/push":
            return self._push(json_body(request), request.headers.get("x-line-retry-key"))
        wanted = re.fullmatch(r"/v2/bot/message/(\d+)/content", request.path)
        require(request.method == "GET" and wanted and wanted[1] in self.contents, "Not found", 404)
        data, media_type = self.contents[wanted[1]]
        return Reply(body=data, headers={"content-type": media_type})

    def _push(self, body, key):
        only(body, "to", "messages", "notificationDisabled")
        require(re.fullmatch("[UCR][0-9a-f]{32}", body["to"]), "The property, 'to', in the request body is invalid")
        require(1 <= len(body["messages"]) <= 5, "Size must be between 1 and 5")
        for message in body["messages"]:
            require(message["type"] == "text" and message["text"].strip(), "May not be empty")
            require(len(message["text"].encode("utf-16-le")) <= 10_000, "Length must be between 0 and 5000")
        if key and UUID(key) in self._accepted:
            repeat = {"message": "The retry key is already accepted", **self._accepted[UUID(key)]}
            return Reply(409, json=repeat, headers={"x-line-accepted-request-id": key})
        first = len(self.sent) + 1
        self.sent += [(body["to"], message["text"]) for message in body["messages"]]
        receipt = {"sentMessages": [{"id": str(n), "quoteToken": "q"} for n in range(first, len(self.sent) + 1)]}
        if key:
            self._accepted[UUID(key)] = receipt
        return Reply(json=receipt)
