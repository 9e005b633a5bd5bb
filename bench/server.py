"""`tejun serve` under a burst of webhooks with two crashes, and with 10,000 runs in its journal.

Every answered event must become exactly one run, and the 99th percentile answer must come within 2 s. With 10,000
runs the server must stay under 100 MB, and its pages as quick as with 100. Memory is read from Linux's /proc.
It ends by printing Markdown tables. Run it from anywhere: python bench/server.py [burst] [history]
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

from measuring import BUILD, duration, say, table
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
    """On the checkout's disk, as an answer waits for a write, and the system's temporary folder may be in memory."""
    BUILD.mkdir(parents=True, exist_ok=True)
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=BUILD)))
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
    """Returns a table, and whether each target was met. A try that a kill cuts off is not timed."""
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
    rows = {
        "Sent again after one of the two kills": f"{len(resent):,}",
        "Runs stored": f"{len(runs):,}",
        "Runs that succeeded": f"{succeeded:,}",
        "Events lost": f"{lost:,}",
        "Events run twice": f"{repeated:,}",
        "Median answer": duration(cuts[49]),
        "99th percentile answer": duration(cuts[98]),
        "Slowest answer": duration(max(seconds)),
        "Until the last answer, with both restarts": duration(sending),
        "Runs finished by then": f"{finished:,}",
    }
    return table([f"{WEBHOOKS:,} signed webhooks from {CONNECTIONS} connections", "Result"], rows.items()), {
        "every event becomes exactly one successful run": (lost, repeated, succeeded) == (0, 0, WEBHOOKS),
        "the kills cut requests off, and runs execute during the burst": bool(resent and finished),
        "the 99th percentile answer comes within 2 s": cuts[98] < 2,
    }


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
    rows, ratios = [], []
    for path in (
        *("/", "/workflows/park", "/runs", "/runs?status=waiting", "/runs?workflow=finish&status=waiting"),
        *("/runs/ID?step=first", "/api/runs"),
    ):
        rounds = [[page_seconds(server, path) for server in servers] for _ in range(ROUNDS)]
        few, many = map(statistics.median, zip(*rounds, strict=True))
        ratios.append(many / few)
        rows.append([f"`{path}`", f"{few * 1000:.1f} ms", f"{many * 1000:.1f} ms", f"{many / few:.2f}"])
    few, many = map(peak_megabytes, servers)
    rows.append(["Peak memory", f"{few:.0f} MB", f"{many:.0f} MB", f"{many / few:.2f}"])
    header = [f"Median of {ROUNDS} requests; half the runs are parked", f"{FEW:,} runs", f"{MANY:,} runs", "Ratio"]
    return table(header, rows), {
        "the server stays under 100 MB": many < 100,
        "no page takes 1.5 times as long": max(ratios) < 1.5,
    }


def main():
    parts = {"burst": burst, "history": history}
    if not set(names := sys.argv[1:] or parts) <= set(parts):
        sys.exit(__doc__)
    tables, missed = [], []
    for name in names:
        say(f"Measuring the {name}")
        with ExitStack() as stack:
            figures, targets = parts[name](stack)
        tables.append(figures)
        missed += [target for target, is_met in targets.items() if not is_met]
    print("\n\n".join(tables))
    if missed:
        sys.exit(f"Missed: {'; '.join(missed)}.")


if __name__ == "__main__":
    main()
