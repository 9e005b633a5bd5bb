"""LLM chains and agents, with the model, parser, memory and tool nodes that configure them."""

from typing import Any, NamedTuple

from tejun.importers.escaping import escape
from tejun.models.examples import EXAMPLE_MODELS

from .export import N8nNode, Parameters, Unsupported
from .node_builder import NodeBuilder
from .placeholders import memory_placeholder, tool_placeholder
from .terms import Term, constant, list_of, text_of


class Provider(NamedTuple):
    prefix: str
    key: str = ""
    default_model: str = ""
    base_url: str = ""


_PROVIDERS = {
    "lc.lmChatOpenAi": Provider("openai", "OPENAI_API_KEY", EXAMPLE_MODELS["openai"]),
    "lc.lmChatGoogleGemini": Provider("gemini", "GEMINI_API_KEY", EXAMPLE_MODELS["gemini"]),
    "lc.lmChatAnthropic": Provider("anthropic", "ANTHROPIC_API_KEY"),
    "lc.lmChatOllama": Provider("ollama", "", EXAMPLE_MODELS["ollama"]),
    "lc.lmOllama": Provider("ollama", "", EXAMPLE_MODELS["ollama"]),
    "lc.lmChatOpenRouter": Provider("openai", "OPENROUTER_API_KEY", "", "https://openrouter.ai/api/v1"),
    "lc.lmChatGroq": Provider("openai", "GROQ_API_KEY", "", "https://api.groq.com/openai/v1"),
    "lc.lmChatDeepSeek": Provider("openai", "DEEPSEEK_API_KEY", "", "https://api.deepseek.com/v1"),
    "lc.lmChatMistralCloud": Provider("openai", "MISTRAL_API_KEY", "", "https://api.mistral.ai/v1"),
    "lc.lmChatXAiGrok": Provider("openai", "XAI_API_KEY", "", "https://api.x.ai/v1"),
}
_ROLES = {"SystemMessagePromptTemplate": "system", "HumanMessagePromptTemplate": "user"}
_ROLES |= {"AIMessagePromptTemplate": "assistant"}
_TOKEN_LIMITS = ("maxTokens", "maxOutputTokens", "maxTokensToSample", "numPredict")
_AGENTS = ("toolsAgent", "conversationalAgent", "openAiFunctionsAgent", "reActAgent")


def chain(builder: NodeBuilder) -> None:
    settings, version = builder.settings, builder.node.version
    if version >= 1.4:
        prompt = _prompt(builder)
    else:
        key = "input" if version < 1.1 else "chat_input" if version < 1.3 else "chatInput"
        prompt = builder.read("prompt", f"={{{{ $json.{key} }}}}")
    messages = []
    for row in settings.rows("messages.messageValues"):
        row.choice("messageType", "text")
        role = _ROLES[row.choice("type", *_ROLES)]
        messages.append({"role": role, "content": builder.term(row.get("message", ""), "message").written()})
    inputs = _model(builder)
    if [message["role"] for message in messages] == ["system"]:
        inputs["system"] = messages.pop()["content"]
    question = {"role": "user", "content": prompt.written()}
    inputs |= {"messages": [*messages, question]} if messages else {"prompt": question["content"]}
    shape = _shape(builder)
    _ask(builder, inputs | shape, "output" if shape else "text")


def agent(builder: NodeBuilder) -> None:
    settings, version = builder.settings, builder.node.version
    settings.choice("agent", *_AGENTS)
    if version >= 1.3:
        prompt = _prompt(builder)
    else:
        key = "input" if version < 1.1 else "chat_input" if version < 1.2 else "chatInput"
        prompt = builder.read("text", f"={{{{ $json.{key} }}}}")
    inputs, shape = _model(builder), _shape(builder)
    if (system := builder.read("options.systemMessage")).value != "":
        inputs["system"] = system.written()
    turns = settings.fixed("options.maxIterations", 10)
    memory = _memory(builder)
    if memory:
        prompts = builder.name("prompts")
        step = {"id": prompts, "foreach": builder.input.written, "module": "set", "inputs": {"text": prompt.written()}}
        builder.steps.append(step | {"outputs": {"text": prompts}})
        inputs["messages"] = f'${{[*{memory[0]}[-{memory[1]}:], {{"role": "user", "content": {prompts}[index]}}]}}'
    else:
        inputs["prompt"] = prompt.written()
    if tools := builder.node.parts.get("ai_tool"):
        inputs["tools"] = [tool_placeholder(builder.flow, tool) for tool in tools]
        inputs |= {"max_turns": turns} if turns != 10 else {}
        for tool in tools:
            builder.flow.reports[tool.name].step = builder.id
    answers = _ask(builder, inputs | shape, "output")
    if memory:
        turn = '[{"role": "user", "content": asked_}, {"role": "assistant", "content": str(answer_)}]'
        added = f"flatten([{turn} for asked_, answer_ in zip({prompts}, {answers})])"
        step = {"id": builder.name("memory"), "module": "set", "inputs": {memory[0]: f"${{{memory[0]} + {added}}}"}}
        builder.steps.append(step)


def _prompt(builder: NodeBuilder) -> Term:
    builder.settings.ignore("text", "hasOutputParser", "needsFallback")
    if builder.settings.choice("promptType", "auto", "define") == "define":
        return builder.read("text")
    return builder.term("={{ $json.chatInput }}")


def _ask(builder: NodeBuilder, inputs: dict[str, Any], field: str) -> str:
    answers, key = builder.name("answers"), "data" if "schema" in inputs else "text"
    step = builder.add("llm", inputs, {key: answers}, foreach=builder.input.written)
    builder.collect(step, results=f"${{{answers}}}", field=field)
    builder.one_for_each({field: "string" if key == "text" else "any"})
    return answers


def _part(builder: NodeBuilder, node: N8nNode, became: str) -> Parameters:
    """The settings of a sub-node, which is reported as part of this step."""
    report = builder.flow.reports[node.name]
    report.step, report.became = builder.id, became
    return builder.parts.setdefault(node.name, Parameters(node.parameters))


def _model(builder: NodeBuilder) -> dict[str, Any]:
    nodes = builder.node.parts.get("ai_languageModel")
    if not nodes:
        raise Unsupported("no model is connected to it")
    for node in nodes:
        if node.kind not in _PROVIDERS or (node.kind != nodes[0].kind and _PROVIDERS[node.kind].base_url):
            raise Unsupported(f"its model is of the type `{node.type}`")
    names = [_model_name(builder, node) for node in nodes]
    provider, settings = _PROVIDERS[nodes[0].kind], _part(builder, nodes[0], "its `model`")
    inputs = {"model": (names[0] if len(names) == 1 else list_of(names)).written()}
    if base_url := settings.get("options.baseURL", provider.base_url):
        inputs["base_url"] = builder.term(base_url, "base_url").written()
        inputs |= {"api_key": f"${{secrets.{provider.key}}}"} if provider.key else {}
    limit = next(filter(None, (settings.get(f"options.{key}") for key in _TOKEN_LIMITS)), None)
    options = {"temperature": settings.get("options.temperature"), "max_tokens": None if limit == -1 else limit}
    return inputs | {key: builder.term(value, key).written() for key, value in options.items() if value is not None}


def _model_name(builder: NodeBuilder, node: N8nNode) -> Term:
    provider, conversion = _PROVIDERS[node.kind], builder.flow.conversion
    settings = _part(builder, node, "its `model`")
    if provider.key:
        conversion.secrets.need(provider.key, f"The key for the model {node.name}.")
    else:
        conversion.environment.setdefault("OLLAMA_HOST", "Where Ollama listens, if not on this machine.")
    name = builder.term(settings.get("modelName" if provider.prefix == "gemini" else "model", ""), "model")
    if name.value == "" and provider.default_model:
        name = constant(provider.default_model)
        builder.remark(
            f"The export names no model, and n8n's default changes with its releases. This uses {name.value}."
        )
    elif name.value == "":
        variable = provider.key.replace("API_KEY", "MODEL")
        conversion.environment.setdefault(
            variable, f"The name of the model for {node.name}, which the export leaves out."
        )
        name = Term(f"env.{variable}", "string")
    elif isinstance(name.value, str) and provider.prefix == "gemini":
        name = constant(name.value.removeprefix("models/"))
    return text_of([constant(f"{provider.prefix}/"), name])


def _shape(builder: NodeBuilder) -> dict[str, Any]:
    node = next(iter(builder.node.parts.get("ai_outputParser", [])), None)
    if node and node.kind == "lc.outputParserAutofixing" and node.parts.get("ai_outputParser"):
        for part in (node, *node.parts.get("ai_languageModel", [])):
            report = builder.flow.reports[part.name]
            report.step, report.became = report.step or builder.id, report.became or "its `schema`"
        builder.remark("An answer that does not fit the schema is not sent to a model to be mended. Give it `retries`.")
        node = node.parts["ai_outputParser"][0]
    if node is None:
        return {}
    if node.kind != "lc.outputParserStructured":
        raise Unsupported(f"its parser is of the type `{node.type}`")
    settings = _part(builder, node, "its `schema`")
    is_example = node.version >= 1.2 and settings.choice("schemaType", "fromJson", "manual") == "fromJson"
    path = "jsonSchemaExample" if is_example else "inputSchema" if node.version >= 1.2 else "jsonSchema"
    if not settings.get(path):
        raise Unsupported("the export leaves out the schema of its parser")
    given = builder.json(settings.get(path), path)
    if is_example and not given.is_constant:
        raise Unsupported("the example for its parser is not plain JSON")
    if not is_example and given.type not in ("object", "any"):
        raise Unsupported("the schema of its parser is not a map")
    builder.remark("Checking the answer against `schema` needs the `ai` extra.")
    return {"schema": escape(_schema_like(given.value, node.version >= 1.3)) if is_example else given.written()}


def _schema_like(example: Any, all_required: bool) -> dict[str, Any]:
    if isinstance(example, dict):
        properties = {key: _schema_like(each, all_required) for key, each in example.items()}
        return {"type": "object", "properties": properties} | ({"required": list(example)} if all_required else {})
    if isinstance(example, list):
        return {"type": "array"} | ({"items": _schema_like(example[0], all_required)} if example else {})
    return {} if example is None else {"type": constant(example).type}


def _memory(builder: NodeBuilder) -> tuple[str, int] | None:
    """The variable that holds the conversation, and how many of its messages the model sees."""
    flow, node = builder.flow, next(iter(builder.node.parts.get("ai_memory", [])), None)
    if node is None:
        return None
    if ("memory", node.name) not in flow.claimed:
        name = flow.claimed["memory", node.name] = flow.names.claim("history")
        flow.inputs[name] = {
            "type": "array",
            "default": [],
            "description": "The `role` and `content` of earlier turns.",
        }
        flow.top.initial[name], flow.outputs[name] = f"${{initial_input.{name}}}", f"${{{name}}}"
    name = flow.claimed["memory", node.name]
    if node.kind == "lc.memoryBufferWindow":
        settings = _part(builder, node, f"the input and output `{name}`")
        settings.ignore("sessionIdType", "sessionKey")
        builder.remark(f"No conversation is kept between runs. Give each run the `{name}` that the last one returned.")
    else:
        settings = Parameters(node.parameters)
        memory_placeholder(builder, node, name)
    return name, 2 * max(1, int(settings.fixed("contextWindowLength", 5)))
