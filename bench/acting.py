"""What steps that act pay for their syncs to disk: the same POSTs, with and without `idempotent: true`."""

import json
import sys
from http.server import ThreadingHTTPServer

from measuring import ROOT, Job, duration, measure, new_folder, say, table, tejun

POSTS, AT_ONCE = 1000, 50


def report(options):
    sys.path.append(str(ROOT / "tests"))
    from support.http_server import HttpServer, Reply

    say("Measuring steps that act")
    ThreadingHTTPServer.request_queue_size = 4 * AT_ONCE  # A connection that finds no room waits for a second.
    with HttpServer(Reply(json={})) as server:
        step = {"id": "send", "module": "http", "foreach": f"${{range({POSTS})}}", "max_concurrency": AT_ONCE}
        step["inputs"] = {"url": server.url, "json": {"number": "${item}"}}
        jobs = {
            name: Job([tejun(), "run", "flow.json"], new_folder({"flow.json": json.dumps({"steps": [step | keys]})}))
            for name, keys in {"acting": {}, "safe": {"idempotent": True}}.items()
        }
        acting, safe = (each.seconds for each in measure(jobs, options.long_rounds).values())
    row = [f"{POSTS:,} POSTs, {AT_ONCE} at a time", duration(acting), duration(safe), f"{acting / safe:.2f}"]
    return [table(["On loopback", "By default", "`idempotent: true`", "Ratio"], [row])]
