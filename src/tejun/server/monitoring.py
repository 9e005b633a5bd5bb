"""The routes that a supervisor, a load balancer or Prometheus asks."""

from flask import Blueprint, Response, request
from prometheus_client.exposition import choose_encoder
from werkzeug.exceptions import ServiceUnavailable

from .api import as_json
from .lookups import service

monitoring = Blueprint("monitoring", __name__)


@monitoring.get("/healthz")
def health() -> Response:
    if problem := service().health.problem():
        raise ServiceUnavailable(problem)
    return as_json({"status": "ok"})


@monitoring.get("/metrics")
def metrics() -> Response:
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    return Response(encode(service().metrics.registry), content_type=content_type)
