"""A one-step `llm` run against the same call in a script on the official SDK. Both talk to the tests' stand-ins."""

import json
import sys

from measuring import ROOT, Job, duration, environment, measure, new_folder, say, table, tejun

MESSAGES = "[{'role': 'user', 'content': 'Hi'}]"
SDK_SCRIPTS = {
    "gemini": "from google import genai; client = genai.Client(); "
    "print(client.models.generate_content(model='m', contents='Hi').text)",
    "openai": "import openai; client = openai.OpenAI(); "
    f"print(client.chat.completions.create(model='m', messages={MESSAGES}).choices[0].message.content)",
    "anthropic": "import anthropic; client = anthropic.Anthropic(); "
    f"print(client.messages.create(model='m', max_tokens=99, messages={MESSAGES}).content[-1].text)",
}


def report(options):
    sys.path.append(str(ROOT / "tests"))
    from support.standins import Services

    python, rows = environment("sdks", "google-genai", "openai", "anthropic") / "bin/python", []
    say("Measuring llm")
    with Services() as services:
        env = {name: value for name, value in services.env.items() if name != "GOOGLE_API_KEY"}
        for provider, script in SDK_SCRIPTS.items():
            inputs = {"model": f"{provider}/m", "prompt": "Hi"}
            step = {"id": "ask", "module": "llm", "inputs": inputs, "outputs": {"text": "text"}}
            folder = new_folder({"flow.json": json.dumps({"steps": [step], "outputs": {"text": "${text}"}})})
            commands = {"ours": [tejun(), "run", "flow.json"], "theirs": [python, "-c", script]}
            jobs = {whose: Job(command, folder, "Hello.", env) for whose, command in commands.items()}
            ours, theirs = measure(jobs, options.long_rounds).values()
            cells = [f"{duration(each.seconds)}, {each.megabytes:.0f} MB" for each in (ours, theirs)]
            rows.append([provider, *cells, f"{ours.seconds / theirs.seconds:.2f}"])
    return [table(["One model call", "tejun", "Official SDK", "Ratio of times"], rows)]
