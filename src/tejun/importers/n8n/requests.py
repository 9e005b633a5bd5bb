"""The httpRequest node."""

from typing import Any

from tejun.language import to_text

from .export import Parameters, Unsupported
from .node_builder import NodeBuilder
from .terms import ATOM, Term, as_text, constant, list_of, map_of, text_of

_OLD_CREDENTIALS = {"basicAuth": "httpBasicAuth", "headerAuth": "httpHeaderAuth", "queryAuth": "httpQueryAuth"}
_OLD_CREDENTIALS |= {"oAuth2": "oAuth2Api", "oAuth1": "oAuth1Api", "digestAuth": "httpDigestAuth"}
_BEARER = ("headers", "Authorization", "Bearer ")
_CREDENTIALS = {
    "httpBearerAuth": _BEARER,
    "httpBasicAuth": ("headers", "Authorization", "Basic "),
    "httpHeaderAuth": ("headers", "Authorization", ""),
    "httpQueryAuth": ("query", "api_key", ""),
    "openAiApi": _BEARER,
    "anthropicApi": ("headers", "x-api-key", ""),
    "googlePalmApi": ("query", "key", ""),
}


def http_request(builder: NodeBuilder) -> None:
    settings, is_old = builder.settings, builder.node.version < 3
    method = builder.read("requestMethod" if is_old else "method", "GET")
    inputs: dict[str, Any] = {"method": method.written(), "url": builder.read("url").written()}
    parts = _old_parts(builder, method) if is_old else _parts(builder)
    _authenticate(builder, parts)
    inputs |= {key: term.written() for key, term in parts.items() if term.value != {} or key == "json"}
    if method.value == "GET" and not inputs.keys() & {"json", "form", "body"}:
        del inputs["method"]
    prefix = "options." if is_old else "options.response.response."
    if settings.fixed(prefix + ("ignoreResponseCode" if is_old else "neverError"), False):
        inputs["check"] = False
    outputs, results = _reply(builder, prefix)
    step = builder.add("http", inputs, outputs, foreach=builder.input.written, **_pace(settings))
    builder.collect(step, **results, error_field="error.message")
    if "field" in results:
        builder.one_for_each({results["field"]: "any"})
    elif "status" in outputs:
        builder.one_for_each({"statusCode": "number", "headers": "object"})


def _pace(settings: Parameters) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    if (milliseconds := settings.fixed("options.timeout", 0)) >= 1:
        keys["timeout_seconds"] = milliseconds / 1000 if milliseconds % 1000 else int(milliseconds // 1000)
    if batch := settings.fixed("options.batching.batch", {}):
        size, interval = Parameters(batch).fixed("batchSize", 50), Parameters(batch).fixed("batchInterval", 1000)
        if size > 0 and interval > 0:
            keys["rate_limit"] = f"{max(1, round(size * 60_000 / interval))}/minute"
    return keys


def _reply(builder: NodeBuilder, prefix: str) -> tuple[dict[str, str], dict[str, Any]]:
    """The outputs to keep, and the inputs that make items of them."""
    settings = builder.settings
    if builder.node.version < 3:
        settings.ignore("options.splitIntoItems")
        format = settings.choice("responseFormat", "json", "string")
        field = settings.fixed("dataPropertyName", "data")
    else:
        format = settings.choice(prefix + "responseFormat", "autodetect", "json", "text")
        field = settings.fixed(prefix + "outputPropertyName", "data")
    is_text = format in ("text", "string")
    keys = ["text"] if is_text else ["json", "text"]
    if settings.fixed(prefix + "fullResponse", False):
        outputs = {key: builder.name(key) for key in ("status", "headers", *keys)}
        body = map_of({field: Term("text_")} if is_text else {"body": Term("default(json_, text_)")}).code[1:-1]
        loop = f"for {', '.join(f'{key}_' for key in outputs)} in zip({', '.join(outputs.values())})"
        builder.remark("The full response has no `statusMessage`.")
        return outputs, {"results": f'${{[{{{body}, "headers": headers_, "statusCode": status_}} {loop}]}}'}
    outputs = {key: builder.name(key) for key in keys}
    if is_text:
        return outputs, {"results": f"${{{outputs['text']}}}", "field": field}
    builder.remark(
        "A reply that is JSON is parsed whatever its content type. Text goes in `data`, and files are not kept."
    )
    return outputs, {"results": f"${{{outputs['json']}}}", "otherwise": f"${{{outputs['text']}}}"}


def _pairs(builder: NodeBuilder, path: str, *, repeats: bool = False) -> Term:
    values: dict[str, list[Term]] = {}
    for row in builder.settings.rows(path):
        row.choice("parameterType", "formData")
        if name := row.fixed("name", ""):
            values.setdefault(name, []).append(builder.term(row.get("value", ""), name))
    return map_of({name: list_of(each) if repeats and len(each) > 1 else each[-1] for name, each in values.items()})


def _parts(builder: NodeBuilder) -> dict[str, Term]:
    settings, parts = builder.settings, {}
    if settings.get("options.pagination.pagination") is not None:
        raise Unsupported("it fetches page after page")
    for key, word, path in (("headers", "Headers", "headerParameters"), ("query", "Query", "queryParameters")):
        if not settings.fixed(f"send{word}", False):
            parts[key] = constant({})
        elif settings.choice(f"specify{word}", "keypair", "json") == "json":
            parts[key] = builder.json(settings.get(f"json{word}", "{}"), f"json{word}")
        else:
            parts[key] = _pairs(builder, f"{path}.parameters", repeats=key == "query")
    if not settings.fixed("sendBody", False):
        return parts
    content_type = settings.choice("contentType", "json", "form-urlencoded", "raw")
    way = settings.choice("specifyBody", "keypair", "json", "string")
    if content_type == "raw" or way == "string":
        declared = (
            builder.read("rawContentType") if content_type == "raw" else constant("application/x-www-form-urlencoded")
        )
        parts["headers"] = (
            _with(parts["headers"], "Content-Type", declared) if declared.value != "" else parts["headers"]
        )
        return parts | {"body": as_text(builder.read("body"))}
    if way == "json":
        return parts | {"json": builder.json(settings.get("jsonBody", "{}"), "jsonBody")}
    return parts | {"json" if content_type == "json" else "form": _pairs(builder, "bodyParameters.parameters")}


def _old_parts(builder: NodeBuilder, method: Term) -> dict[str, Term]:
    settings = builder.settings
    is_json = settings.fixed("jsonParameters", False)
    if settings.fixed("sendBinaryData", False):
        raise Unsupported("it sends binary data")

    def part(name: str) -> Term:
        if is_json:
            return builder.json(settings.get(f"{name}ParametersJson", "") or "{}", f"{name}ParametersJson")
        return _pairs(builder, f"{name}ParametersUi.parameter", repeats=name == "query")

    parts = {"headers": part("header"), "query": part("query")}
    content_type = settings.choice("options.bodyContentType", "json", "form-urlencoded")
    if method.value not in ("GET", "HEAD") and (body := part("body")).value != {}:
        parts["json" if content_type == "json" else "form"] = body
    return parts


def _with(entries: Term, name: str, value: Term) -> Term:
    if isinstance(entries.value, dict):
        return map_of({key: constant(each) for key, each in entries.value.items()} | {name: value})
    if isinstance(entries.shape, dict):
        return map_of(entries.shape | {name: value})
    return Term(f"{{**{entries.or_else({}).at(ATOM)}, {map_of({name: value}).code[1:]}", "object")


def _authenticate(builder: NodeBuilder, parts: dict[str, Term]) -> None:
    """An export names its credentials, and holds neither their values nor where they go."""
    settings = builder.settings
    way = settings.fixed("authentication", "none")
    paths = {"genericCredentialType": "genericAuthType", "predefinedCredentialType": "nodeCredentialType"}
    kind = settings.fixed(paths[way], "") if way in paths else _OLD_CREDENTIALS.get(way, way)
    if kind == "none":
        return
    if kind in ("httpDigestAuth", "oAuth1Api", "httpCustomAuth", "aws"):
        raise Unsupported(f"it signs in with `{kind}`")
    place, name, scheme = _CREDENTIALS.get(kind, _BEARER)
    credential = Parameters(builder.node.raw).get(f"credentials.{kind}", "")
    title = to_text(credential.get("name") if isinstance(credential, dict) else credential) or kind
    holds = "`user:password` in base64" if kind == "httpBasicAuth" else "The value"
    secret = builder.flow.conversion.secrets.need(title, f"{holds} of the n8n credential {title}.")
    if kind in ("httpHeaderAuth", "httpQueryAuth"):
        builder.to_do(
            f"The export does not say under which name its credential is sent. Change `{name}` if it is wrong."
        )
    elif kind not in _CREDENTIALS:
        builder.to_do(
            f"Its `{kind}` credential is sent as a bearer token, and never renewed. Check what the service wants."
        )
    parts[place] = _with(parts[place], name, text_of([constant(scheme), Term(secret, "string")]))
