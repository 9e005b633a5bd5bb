"""Each step is checkpointed to SQLite before the next one starts, as ours are journaled."""

import operator
import sys
import time
import uuid
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send

kind, n = sys.argv[1], int(sys.argv[2])


class State(TypedDict):
    x: Annotated[int, operator.add]


def wait(_item):
    time.sleep(0.05)
    return {"x": 1}


graph = StateGraph(State)
if kind == "chain":
    for number in range(n):
        graph.add_node(f"s{number}", lambda _state: {"x": 1})
        graph.add_edge(f"s{number - 1}" if number else START, f"s{number}")
else:
    graph.add_node("wait", wait)
    graph.add_conditional_edges(START, lambda _state: [Send("wait", number) for number in range(n)])

with SqliteSaver.from_conn_string("state.db") as saver:
    config = {"configurable": {"thread_id": str(uuid.uuid4())}, "recursion_limit": n + 10, "max_concurrency": 100}
    print("total:", graph.compile(checkpointer=saver).invoke({"x": 0}, config, durability="sync")["x"])
