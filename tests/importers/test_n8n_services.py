import pytest
from support.http_server import HttpServer, Reply
from support.n8n import START, Imported, condition, needs_node, node, setting, through
from support.standins import Calls, Services

pytestmark = pytest.mark.usefixtures("folder")


def pairs(**values):
    return {"parameters": [{"name": name, "value": value} for name, value in values.items()]}


def test_a_request_is_sent_for_each_item_and_a_list_becomes_items():
    with HttpServer(Reply(json=[{"a": 1}, {"a": 2}]), Reply(body="plain"), Reply(204)) as server:
        body = '={"text": "say {{ $json.text }}", "tags": {{ JSON.stringify($json.tags) }} }'
        settings = {"sendQuery": True, "queryParameters": pairs(q="={{ $json.text }}")}
        settings |= {"method": "PUT", "sendBody": True, "specifyBody": "json", "jsonBody": body}
        call = node("Call", "httpRequest", 4.2, url=f"={server.url}/{{{{ $itemIndex }}}}", **settings)
        who = setting("Out", keep=True, text="={{ $('In').item.json.text }}")
        items = through([{"text": 'a "b"', "tags": ["x"]}, {"text": "c"}, {"text": "d"}], call, who)
    assert items == [
        {"a": 1, "text": 'a "b"'},
        {"a": 2, "text": 'a "b"'},
        {"data": "plain", "text": "c"},
        {"text": "d"},
    ]
    first = server.requests[0]
    assert (first.method, first.path, first.query) == ("PUT", "/0", {"q": ['a "b"']})
    assert first.json == {"text": 'say a "b"', "tags": ["x"]}


def test_the_first_version_sends_a_form_and_reads_the_full_response():
    with HttpServer(Reply(404, json={"why": "gone"})) as server:
        options = {"bodyContentType": "form-urlencoded", "fullResponse": True, "ignoreResponseCode": True}
        fields = {"parameter": [{"name": "a", "value": "b c"}]}
        settings = {"requestMethod": "POST", "bodyParametersUi": fields}
        [item] = through([{}], node("Call", "httpRequest", url=server.url, options=options, **settings))
    assert (item["statusCode"], item["body"], server.requests[0].body) == (404, {"why": "gone"}, b"a=b%20c")


def test_keys_and_credentials_become_secrets(monkeypatch):
    monkeypatch.setenv("X_API_KEY", "from-env")
    monkeypatch.setenv("SHOP", "token-1")
    with HttpServer(Reply(json={})) as server:
        settings = {"sendHeaders": True, "headerParameters": pairs(**{"X-API-Key": "hunter2"})}
        settings |= {"authentication": "genericCredentialType", "genericAuthType": "httpBearerAuth"}
        keys = {"credentials": {"httpBearerAuth": {"id": "1", "name": "Shop"}}}
        other = node("Other", "acme", keys={"disabled": False}, auth={"password": "s3cret"})
        imported = Imported(
            [START, node("Call", "httpRequest", 4, keys, url=server.url, **settings), other], ["In>Call"]
        )
        imported.outputs()
    assert not any(key in text for text in imported.files.values() for key in ("hunter2", "s3cret"))
    headers = server.requests[0].headers
    assert (headers["x-api-key"], headers["authorization"]) == ("from-env", "Bearer token-1")


def test_short_keys_in_json_text_and_in_conditions_are_found():
    call = node("Call", "httpRequest", 4, sendBody=True, specifyBody="json", jsonBody='{"password": "pw1", "n": "x"}')
    guard = node("If", "if", 2, conditions=condition("={{ $json.headers['x-token'] }}", "string", "equals", "letmein1"))
    imported = Imported([START, guard, call])
    assert list(imported.conversion.secrets.purposes) == ["X_TOKEN", "PASSWORD"]
    assert not any(key in text for text in imported.files.values() for key in ("pw1", "letmein1"))


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_tries_are_counted_in_all_and_failed_items_leave_by_their_own_output(method):
    with HttpServer(lambda request: Reply(500) if request.path == "/bad" else Reply(json={"ok": True})) as server:
        keys = {"retryOnFail": True, "maxTries": 9, "waitBetweenTries": 1, "onError": "continueErrorOutput"}
        call = node("Call", "httpRequest", 4, keys, method=method, url=f"={server.url}/{{{{ $json.path }}}}")
        imported = Imported(
            [START, call, node("Good", "noOp"), node("Bad", "noOp")], ["In>Call", "Call>Good", "Call:1>Bad"]
        )
        outputs = imported.outputs([{"path": "bad"}, {"path": "good"}])
    assert [request.path for request in server.requests] == ["/bad"] * 5 + ["/good"]
    assert outputs["good"] == [{"ok": True}]
    assert [(item["path"], "500" in item["error"]["message"]) for item in outputs["bad"]] == [("bad", True)]


def test_an_error_stops_the_run_unless_the_node_continues():
    with HttpServer(Reply(400)) as server:
        assert Imported([START, node("Call", "httpRequest", 4, url=server.url)]).run().status == "failed"
        [item] = through([{"n": 1}], node("Call", "httpRequest", 4, {"continueOnFail": True}, url=server.url))
    assert list(item) == ["error"]


@needs_node
def test_code_can_send_a_request_and_fail_for_one_item():
    with HttpServer(Reply(json={"ok": True}), Reply(500)) as server:
        source = f"return await this.helpers.httpRequest({{url: '{server.url}', method: 'POST', body: $json}})"
        code = node("Code", "code", 2, {"onError": "continueRegularOutput"}, mode="runOnceForEachItem", jsCode=source)
        assert through([{"n": 1}, {"n": 2}], code) == [{"ok": True}, {"error": "Request failed with status code 500"}]
    assert server.requests[0].json == {"n": 1}


@pytest.fixture
def services(monkeypatch):
    with Services() as services:
        for name, value in services.env.items():
            monkeypatch.setenv(name, value)
        yield services


def test_a_chain_asks_its_model_and_parses_the_answer(services):
    services.gemini.answers = [{"mood": "glad"}]
    messages = {"messageValues": [{"message": "Be brief."}]}
    nodes = [
        START,
        node("Chain", "lc.chainLlm", 1.5, promptType="define", text="=Mood of {{ $json.text }}", messages=messages),
        node("Model", "lc.lmChatGoogleGemini", modelName="models/gemini-x", options={"temperature": 0.2}),
        node("Parser", "lc.outputParserStructured", 1.2, jsonSchemaExample='{"mood": "sad"}'),
    ]
    imported = Imported(nodes, ["In>Chain", "Model:ai_languageModel>Chain", "Parser:ai_outputParser>Chain"])
    assert imported.outputs([{"text": "tea"}])["chain"] == [{"output": {"mood": "glad"}}]
    request = services.gemini.requests[0]
    assert "/models/gemini-x:" in request.path
    assert all(text in request.body.decode() for text in ("Mood of tea", "Be brief.", "0.2"))
    assert {each.step for each in imported.conversion.nodes[1:]} == {"chain"}


def test_an_agent_has_its_history_and_its_tools(services):
    services.openai.answers = [Calls(("look_up", {"city": "Oslo"})), "Cold."]
    nodes = [
        node("Chat", "lc.chatTrigger"),
        node("Agent", "lc.agent", 1.7),
        node("Model", "lc.lmChatOpenAi", 1.2, model={"__rl": True, "value": "gpt-x"}),
        node("Memory", "lc.memoryBufferWindow", contextWindowLength=1),
        node("Look up", "httpRequestTool", url="={{ $fromAI('city', 'Where', 'string') }}"),
    ]
    imported = Imported(
        nodes, ["Chat>Agent", "Model:ai_languageModel>Agent", "Memory:ai_memory>Agent", "Look up:ai_tool>Agent"]
    )
    history = [{"role": role, "content": text} for role, text in zip(["user", "assistant"] * 2, "abcd", strict=True)]
    outputs = imported.outputs(message="Weather?", history=history)
    assert outputs["agent"] == [{"output": "Cold."}]
    assert [turn["content"] for turn in outputs["history"]] == [*"abcd", "Weather?", "Cold."]
    first, second = (request.json["messages"] for request in services.openai.requests)
    assert [message["content"] for message in first] == ["c", "d", "Weather?"]
    assert "placeholder" in second[-1]["content"]
    assert imported.unsupported == ["Look up"]


def test_a_memory_kept_elsewhere_is_a_placeholder():
    nodes = [START, node("Agent", "lc.agent", 2), node("Model", "lc.lmChatOllama"), node("Db", "lc.memoryPostgresChat")]
    imported = Imported(nodes, ["In>Agent", "Model:ai_languageModel>Agent", "Db:ai_memory>Agent"])
    assert imported.unsupported == ["Db"]
    assert "load_db is a placeholder" in imported.run().error.message


def test_a_map_in_a_raw_body_is_sent_as_json():
    with HttpServer(Reply(json={})) as server:
        settings = {"method": "POST", "sendBody": True, "contentType": "raw", "body": "={{ $json.order }}"}
        through([{"order": {"id": 1}}], node("Call", "httpRequest", 4, url=server.url, **settings))
    assert server.requests[0].json == {"id": 1}
