"""Runs inside programs that use Django or SQLAlchemy, whose connections belong to one thread."""

import itertools
import subprocess
import sys
import threading

import pytest
import sqlalchemy
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

from tejun import ServiceRegistry, TaskRunner


def loop(id="each", **keys):
    step = {"id": id, "foreach": "${initial_input.things}", "module": "set", "inputs": {"it": "${item}"}}
    return step | {"outputs": {"it": id}} | keys


@pytest.mark.parametrize(
    "things",
    [(n for n in (1, 2, 10)), {10, 2, 1}, {"a": 1, "b": 2, "c": 10}.values(), map(int, ["1", "2", "10"])],
    ids=["generator", "set", "values", "map"],
)
def test_foreach_takes_any_finite_iterable_as_often_as_it_is_asked(things):
    result = TaskRunner({"steps": [loop("first"), loop("second")]}).run({"things": things})
    assert result["first"] == result["second"] == [1, 2, 10]


def broken():
    yield 1
    raise OSError("the cursor is closed")


@pytest.mark.parametrize(
    ("things", "cause"),
    [
        (itertools.repeat(0), "limit of 5,000,000 elements"),
        (broken(), "the cursor is closed"),
        (b"ab", "needs a list"),
        ({"a": 1}, "use keys() or values()"),
    ],
    ids=["endless", "broken", "bytes", "dict"],
)
def test_what_foreach_cannot_go_over_fails_before_any_element(things, cause):
    result = TaskRunner({"steps": [loop()]}).run({"things": things})
    assert cause in result.error.message
    assert (result.error.step, result.steps[0].attempts) == ("each", 0)
    assert result.error.location


@pytest.mark.parametrize(
    ("keys", "things", "stays"),
    [
        ({"retries": 2, "rate_limit": "1000/second"}, [1, 2], True),
        ({"max_concurrency": 4}, [1], True),
        ({"max_concurrency": 4}, [1, 2], False),
        ({"timeout_seconds": 60}, [1], False),
    ],
)
def test_a_step_leaves_the_callers_thread_only_if_it_must(folder, keys, things, stays):
    registry = ServiceRegistry()
    registry.register_module("where", lambda it: {"it": threading.get_ident()})
    result = TaskRunner({"steps": [loop(module="where", **keys)]}, registry, store=True).run({"things": things})
    assert [thread == threading.get_ident() for thread in result["each"]] == [stays] * len(things)


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    state: Mapped[str] = mapped_column(default="new")


@pytest.mark.parametrize("store", [None, True])
@pytest.mark.parametrize(
    "query",
    [lambda session: session.scalars(sqlalchemy.select(Order)), lambda session: session.query(Order)],
    ids=["result", "query"],
)
def test_steps_share_a_sqlalchemy_session_and_its_transaction(folder, store, query):
    engine = sqlalchemy.create_engine("sqlite://")  # Each thread would get an empty database of its own.
    Base.metadata.create_all(engine)
    with Session(engine) as session:
        session.add_all([Order(id=1), Order(id=2)])

        def ship(it):
            it.state = "shipped"
            return {"it": session.query(Order).filter_by(state="shipped").count()}

        registry = ServiceRegistry()
        registry.register_module("ship", ship)
        result = TaskRunner({"steps": [loop(module="ship")]}, registry, store).run({"things": query(session)})
    engine.dispose()
    assert result.raise_for_status()["each"] == [1, 2]


DJANGO_PROGRAM = """
import django
from django.conf import settings
from django.db import connection, models, transaction

from tejun import TaskRunner, task

settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}})
django.setup()


class Order(models.Model):
    state = models.TextField(default="new")

    class Meta:
        app_label = "shop"


@task
def new_orders():
    return Order.objects.filter(state="new").order_by("id")


@task
def ship(order):
    order.state = "shipped"
    order.save()
    return order.id


with connection.schema_editor() as editor:
    editor.create_model(Order)
steps = [
    {"id": "find", "module": "new_orders", "outputs": {"result": "orders"}},
    {"id": "ship", "foreach": "${orders}", "module": "ship", "inputs": {"order": "${item}"}},
]
with transaction.atomic():
    Order.objects.bulk_create([Order(), Order()])
    print(TaskRunner({"steps": steps}, store=True).run().status, Order.objects.filter(state="shipped").count())
    transaction.set_rollback(True)
print(Order.objects.count())
"""


def test_steps_take_part_in_a_django_transaction(folder):
    program = folder.write("shop.py", DJANGO_PROGRAM)
    assert subprocess.check_output([sys.executable, program], text=True).split() == ["succeeded", "2", "0"]
