"""A one-step `llm` run against the same call in a script on the official SDK, as whole processes.

Both talk to the tests' loopback stand-ins. The target is a third of the SDK's time or less.
Run it from anywhere: python bench/llm.py
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.standins import Services

ROUNDS = 9
MESSAGES = "[{'role': 'user', 'content': 'Hi'}]"
SDK_SCRIPTS = {
    "gemini": "from google import genai; client = genai.Client(); "
    "print(client.models.generate_content(model='m', contents='Hi').text)",
    "openai": "import openai; client = openai.OpenAI(); "
    f"print(client.chat.completions.create(model='m', messages={MESSAGES}).choices[0].message.content)",
    "anthropic": "import anthropic; client = anthropic.Anthropic(); "
    f"print(client.messages.create(model='m', max_tokens=99, messages={MESSAGES}).content[-1].text)",
}


def seconds(arguments, folder, env):
    started = time.perf_counter()
    finished = subprocess.run([sys.executable, *arguments], cwd=folder, env=env, capture_output=True, text=True)
    elapsed = time.perf_counter() - started
    if finished.returncode or "Hello." not in finished.stdout:
        sys.exit(finished.stdout + finished.stderr)
    return elapsed


def main():
    with Services() as services, tempfile.TemporaryDirectory() as folder:
        env = os.environ | services.env | {"TEJUN_HOME": f"{folder}/.tejun"}
        env.pop("GOOGLE_API_KEY", None)  # The SDK would prefer it to the stand-in's key.
        print(f"Median of {ROUNDS} rounds, after one to warm up\n\nprovider      tejun       SDK  ratio")
        for provider, script in SDK_SCRIPTS.items():
            inputs = {"model": f"{provider}/m", "prompt": "Hi"}
            step = {"id": "ask", "module": "llm", "inputs": inputs, "outputs": {"text": "text"}}
            Path(folder, "flow.yaml").write_text(json.dumps({"steps": [step], "outputs": {"text": "${text}"}}))
            commands = ["-m", "tejun", "run", "flow.yaml"], ["-c", script]
            rounds = [[seconds(command, folder, env) for command in commands] for _ in range(ROUNDS + 1)]
            ours, theirs = map(statistics.median, zip(*rounds[1:], strict=True))
            print(f"{provider:<10}{ours * 1000:6.0f} ms {theirs * 1000:6.0f} ms {ours / theirs:6.2f}")


if __name__ == "__main__":
    main()
