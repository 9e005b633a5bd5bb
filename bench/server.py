"""`tejun serve` under a burst of webhooks with two crashes, and with 10,000 runs in its journal.

Every answered event must become exactly one run, and the 99th percentile answer must come within 2 s. With 10,000
runs the server must stay under 100 MB, and its pages as quick as with 100. Memory is read from Linux's /proc.
Run it from anywhere: python bench/server.py [burst] [history]
"""

import base64
import hmac
import http.client
import json
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.server import SECRET, Server, eventually

from tejun import Store

WEBHOOKS, CONNECTIONS = 2000, 20
FEW, MANY, ROUNDS = 100, 10_000, 30
WORKFLOW = """
triggers:
  - webhook: NAME
    verify: line
    secret: ${secrets.HOOK_SECRET}
    each: ${request.json.events}
    dedupe: ${event.webhookEventId}
    inputs: {id: "${event.webhookEventId}"}
steps:
  - {id: first, module: set, inputs: {id: "${initial_input.id}"}}
  - {id: second, module: SECOND}
  - {id: third, module: set}
"""


def new_folder(stack):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    for name, second in {"finish": "set", "park": "approval"}.items():
        (folder / f"{name}.yaml").write_text(WORKFLOW.replace("NAME", name).replace("SECOND", second))
    return folder


def send(connection, name, ids):
    """Returns the runs that the server says it has started."""
    body = json.dumps({"events": [{"webhookEventId": each} for each in ids]}).encode()
    signature = base64.b64encode(hmac.digest(SECRET.encode(), body, "sha256"))
    connection.request("POST", f"/hooks/{name}", body, {"X-Line-Signature": signature})
    response = connection.getresponse()
    answer = json.load(response)
    assert response.status == 200, answer
    return answer["runs"]


def wait_until_idle(server):
    eventually(lambda: time.sleep(0.2) or not server.runs("status=running&limit=1"), 600)


def peak_megabytes(server):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) * 1024 / 1e6


def burst(stack):
    folder, seconds, promised, resent = new_folder(stack), [], [], set()
    server = stack.enter_context(Server(folder))

    def sender(first):
        with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
            for number in range(first, WEBHOOKS, CONNECTIONS):
                while True:
                    started = time.perf_counter()
                    try:
                        promised.extend(send(connection, "finish", [number]))
                        break
                    except (ConnectionError, http.client.HTTPException):
                        resent.add(number)
                        connection.close()
                        time.sleep(0.05)
                seconds.append(time.perf_counter() - started)

    began = time.perf_counter()
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        senders = [pool.submit(sender, first) for first in range(CONNECTIONS)]
        for answered in (WEBHOOKS // 3, WEBHOOKS * 2 // 3):
            eventually(lambda answered=answered: len(seconds) >= answered, 600)
            server.kill()
            server = stack.enter_context(Server(folder, "--port", server.port))
        for each in senders:
            each.result()
    sending, store = time.perf_counter() - began, Store(folder / ".tejun")
    finished = len(store.runs(2 * WEBHOOKS, status="succeeded"))
    wait_until_idle(server)

    runs = {run.id: store.result(run.id) for run in store.runs(2 * WEBHOOKS)}
    per_event = Counter(run["initial_input"]["id"] for run in runs.values())
    lost, repeated = WEBHOOKS - len(per_event) + len(set(promised) - set(runs)), len(runs) - len(per_event)
    succeeded, cuts = sum(run.status == "succeeded" for run in runs.values()), statistics.quantiles(seconds, n=100)
    print(f"{WEBHOOKS:,} signed webhooks from {CONNECTIONS} connections in {sending:.1f} s, with two SIGKILLs")
    print(f"  {len(resent)} sent again; {len(runs):,} runs, {lost} lost, {repeated} repeated, {succeeded:,} succeeded")
    print(f"  {finished:,} runs had finished by the last answer")
    print(
        f"  answers: median {cuts[49] * 1000:.0f} ms, 99% {cuts[98] * 1000:.0f} ms, most {max(seconds) * 1000:.0f} ms"
    )
    return (lost, repeated, succeeded) == (0, 0, WEBHOOKS) and cuts[98] < 2


def filled_server(stack, runs):
    """A server that has itself executed that many runs, of which half are parked."""
    server = stack.enter_context(Server(new_folder(stack)))
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        for first in range(0, runs // 2, 50):
            for name in ("finish", "park"):
                send(connection, name, range(first, first + 50))
    wait_until_idle(server)
    assert len(Store(server.folder / ".tejun").runs(runs, status="waiting")) == runs // 2
    return server


def page_seconds(server, path):
    path = path.replace("ID", server.runs("limit=1")[0]["run_id"])
    started = time.perf_counter()
    assert server.get(path).status == 200
    return time.perf_counter() - started


def history(stack):
    servers = [filled_server(stack, runs) for runs in (FEW, MANY)]
    print(f"Median of {ROUNDS} requests; half of the runs are parked")
    print(f"  {'page':<36}{FEW:>6,} runs {MANY:>6,} runs  ratio")
    ratios = []
    for path in (
        *("/", "/workflows/park", "/runs", "/runs?status=waiting", "/runs?workflow=finish&status=waiting"),
        *("/runs/ID?step=first", "/api/runs"),
    ):
        rounds = [[page_seconds(server, path) for server in servers] for _ in range(ROUNDS)]
        few, many = map(statistics.median, zip(*rounds, strict=True))
        ratios.append(many / few)
        print(f"  {path:<36}{few * 1000:8.1f} ms {many * 1000:8.1f} ms {many / few:6.2f}")
    few, many = map(peak_megabytes, servers)
    print(f"  {'peak memory':<36}{few:8.1f} MB {many:8.1f} MB {many / few:6.2f}")
    return many < 100 and max(ratios) < 1.5


def main():
    met = []
    for name in sys.argv[1:] or ("burst", "history"):
        with ExitStack() as stack:
            met.append({"burst": burst, "history": history}[name](stack))
    if not all(met):
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
