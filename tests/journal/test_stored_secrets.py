"""What the journal and the cache keep of secrets, and what a resume makes of it."""

import json
import sqlite3
from itertools import count

import pytest

from tejun import ServiceRegistry, Store, TaskRunner, WorkflowError, task

ASK = {"id": "ok", "module": "approval"}


class World:
    """Has the tasks `echo`, `say`, `send` and `login`, and notes each call as its step and what it was given."""

    def __init__(self, folder):
        self.folder, self.calls, self.registry, tokens = folder, [], ServiceRegistry(), count(1)

        def note(ctx, value):
            self.calls.append((ctx.step_id, value))
            ctx.log(f"got {value}")
            return {"value": value}

        def login(ctx):
            self.calls.append((ctx.step_id, None))
            ctx.log(token := f"session-{next(tokens)}-abcdef")
            return {"body": {"access_token": token, "token_type": "Bearer"}}

        def say(ctx):
            return note(ctx, "we moved to postgres")

        tasks = {
            "echo": task(idempotent=True)(lambda ctx, value=None, password=None: note(ctx, password or value)),
            "send": task(idempotent=False, secret="key")(lambda ctx, value=None, key=None: note(ctx, key or value)),
            "say": task(idempotent=True)(say),
            "say_once": task(idempotent=False)(lambda ctx: say(ctx)),
            "say_somehow": lambda ctx: say(ctx),
            "login": task(idempotent=False)(login),
        }
        for name, function in tasks.items():
            self.registry.register_module(name, function)

    def run(self, *steps, given=None, **keys):
        self.folder.write("flow.json", json.dumps({"steps": steps, **keys}))
        return self.runner().run(given)

    def runner(self):
        self.calls.clear()
        return TaskRunner("flow.json", self.registry, store=True)

    def holders_of(self, text):
        """The endings of the files in .tejun that hold the text."""
        return {file.suffix for file in (self.folder / ".tejun").iterdir() if text.encode() in file.read_bytes()}


@pytest.fixture
def world(folder):
    return World(folder)


def step(name, module, value=None, keep=None, **keys):
    return {"id": name, "module": module, "inputs": {"value": value} if value else {}, **keys} | (
        {"outputs": {"value": keep}} if keep else {}
    )


def draft_with_password(world, monkeypatch, module, **keys):
    monkeypatch.setenv("DB", "postgres")
    uses = step("db", "send", "${secrets.DB}")
    steps = uses, step("draft", module, keep="post", **keys), step("copy", "send", "${post}")
    return world.run(*steps, ASK, step("publish", "send", "${post}"))


def test_a_result_that_held_a_rotated_secret_is_made_again(world, monkeypatch):
    draft_with_password(world, monkeypatch, "say")
    monkeypatch.setenv("DB", "N3w-Str0ng")
    world.runner().resume("last")
    assert world.calls == [("draft", "we moved to postgres")]
    assert world.runner().approve("last").status == "succeeded"
    assert world.calls == [("publish", "we moved to postgres")]


def test_the_run_stops_if_that_is_not_safe_and_goes_on_with_the_old_secret(world, monkeypatch):
    draft_with_password(world, monkeypatch, "say_once")
    monkeypatch.setenv("DB", "N3w-Str0ng")
    error = world.runner().approve("last").error
    assert (error.step, "the secret DB" in error.message, world.calls) == ("draft", True, [])
    monkeypatch.setenv("DB", "postgres")
    assert (world.runner().resume("last").status, world.calls) == ("succeeded", [("publish", "we moved to postgres")])


def test_a_step_that_does_not_say_is_repeated_by_a_resume_and_not_by_an_answer(world, monkeypatch):
    draft_with_password(world, monkeypatch, "say_somehow")
    monkeypatch.setenv("DB", "N3w-Str0ng")
    assert (world.runner().approve("last").error.step, world.calls) == ("draft", [])
    world.runner().resume("last")
    assert world.calls[0] == ("draft", "we moved to postgres")


def test_a_result_with_no_stamp_is_not_trusted_unless_the_step_was_given_the_secret(world, monkeypatch):
    draft_with_password(world, monkeypatch, "say")
    with sqlite3.connect(".tejun/journal.db") as journal:
        unstamped = {"$tejun": ["text", "we moved to ", ["DB", "plain"]]}
        journal.execute(
            "UPDATE attempts SET outcome = ? WHERE step = 'draft'", [json.dumps({"outputs": [["value", unstamped]]})]
        )
    journal.close()
    monkeypatch.setenv("DB", "N3w-Str0ng")
    assert world.runner().resume("last")["post"] == "we moved to postgres"


def test_the_cache_never_gives_a_rotated_secret(world, monkeypatch):
    draft_with_password(world, monkeypatch, "say", cache=True)
    assert (world.runner().run()["post"], "draft" in dict(world.calls)) == ("we moved to postgres", False)
    monkeypatch.setenv("DB", "N3w-Str0ng")
    assert world.runner().run()["post"] == "we moved to postgres"


def test_the_cache_tells_passwords_apart(world):
    cached = {"id": "a", "module": "echo", "cache": True, "inputs": {"password": "${initial_input.password}"}}
    for password, calls in [("first-one", 1), ("second-one", 1), ("first-one", 0)]:
        world.run(cached, given={"password": password})
        assert (len(world.calls), world.holders_of(password)) == (calls, set())


@pytest.mark.parametrize("field", ["project", "[initial_input.field]"])
def test_a_result_that_holds_a_part_of_a_secret_parks_and_repeats_nothing(world, monkeypatch, field):
    monkeypatch.setenv("SA", '{"project": "my-project-123", "key": "abcdefghijklmnop"}')
    part = "${from_json(secrets.SA)" + (field if "[" in field else f".{field}") + "}"
    steps = step("a", "send", f"projects/{part}", "name"), ASK, step("b", "send", "${name}")
    assert world.run(*steps, given={"field": "project"}).status == "waiting"
    assert world.holders_of("my-project-123") == set()
    assert (world.runner().approve("last").status, world.calls) == ("succeeded", [("b", "projects/my-project-123")])


def test_a_secret_result_is_fetched_afresh_and_repeats_nothing_else(world):
    login = {"id": "login", "module": "login", "secret": True, "outputs": {"body": "session"}}
    header = "Bearer ${session.access_token}"
    parked = world.run(login, step("a", "send", header), step("b", "echo", header), ASK, step("c", "send", header))
    assert "session-1" not in json.dumps([parked.to_dict(), Store().logs("last")])
    assert world.runner().approve("last").status == "succeeded"
    assert world.calls == [("login", None), ("c", "Bearer session-2-abcdef")]
    assert world.holders_of("-abcdef") == set()
    assert Store().attempts("last", "login")[0].outputs == {"body": {"access_token": "***", "token_type": "***"}}


def test_a_secret_result_is_never_cached(world):
    for _ in range(2):
        world.run(step("a", "echo", "text", secret=True), defaults={"cache": True})
        assert world.calls == [("a", "text")]


def test_a_cancelled_run_has_its_secret_result_for_finally(world):
    login = {"id": "login", "module": "login", "secret": True, "outputs": {"body": "session"}}
    world.run(login, ASK, **{"finally": [step("logout", "send", "${session.access_token}")]})
    assert world.runner().cancel("last").status == "cancelled"
    assert world.calls == [("login", None), ("logout", "session-2-abcdef")]


@pytest.mark.parametrize(
    ("name", "declared", "value"),
    [
        ("password", {}, "hunter-2000"),
        ("api_key", None, "hunter-2000"),
        ("pin", {"secret": True}, "hunter-2000"),
        ("login", {"secret": True}, {"user": "me", "phrase": "hunter-2000"}),
        ("url", {}, "postgresql://me:hunter-2000@db.example/app"),
    ],
    ids=["password", "api_key", "marked", "marked map", "url"],  # pytest puts the id into the environment.
)
def test_a_secret_input_waits_in_a_private_file_until_the_run_is_over(world, name, declared, value):
    keys = {} if declared is None else {"inputs": {name: declared}}
    read = "${initial_input." + name + "}"
    parked = world.run(step("a", "send", read), ASK, step("b", "send", read), given={name: value}, **keys)
    assert "hunter-2000" not in json.dumps([parked.to_dict(), Store().logs("last")])
    assert world.holders_of("hunter-2000") == {".secrets"}
    assert (world.folder / ".tejun" / f"{parked.run_id}.secrets").stat().st_mode & 0o777 == 0o600
    assert (world.runner().approve("last").status, world.calls) == ("succeeded", [("b", value)])
    assert world.holders_of("hunter-2000") == set()
    with pytest.raises(WorkflowError, match="secret inputs"):
        world.runner().resume("last", from_step="b")


def test_prune_removes_the_secret_inputs_of_a_failed_run_and_not_of_a_waiting_one(world):
    world.run({"id": "a", "module": "fail", "inputs": {"message": "no"}}, given={"password": "of-the-failed"})
    world.run(ASK, given={"password": "of-the-waiting"})
    assert world.holders_of("of-the-failed") == {".secrets"}
    Store().prune(0)
    assert (world.holders_of("of-the-failed"), world.holders_of("of-the-waiting")) == (set(), {".secrets"})


def test_an_input_that_only_sounds_secret_is_data(world):
    assert world.run(step("a", "echo"), given={"page_token": "next-page"}).status == "succeeded"
    assert Store().result("last")["initial_input"] == {"page_token": "next-page"}


@pytest.mark.parametrize(
    ("name", "value"), [("SHOP_API_KEY", "{}"), ("BOT_TOKEN", "{}"), ("DATABASE_URL", "postgresql://me:{}@db/app")]
)
def test_a_credential_in_env_can_be_read_anywhere_and_is_not_stored(world, monkeypatch, name, value):
    monkeypatch.setenv(name, value.format("hunter-2000"))
    steps = step("a", "send", "${key}", **{"if": f"env.{name} != ''"}), ASK, step("b", "send", "${key}")
    world.run(*steps, variables={"key": "${env." + name + "}"})
    assert (world.calls, world.holders_of("hunter-2000")) == ([("a", value.format("hunter-2000"))], set())
    monkeypatch.delenv(name)
    with pytest.raises(WorkflowError, match=f"{name}.* not set now"):
        world.runner().approve("last")
    monkeypatch.setenv(name, value.format("rotated-3000"))
    assert (world.runner().approve("last").status, world.calls) == ("succeeded", [("b", value.format("rotated-3000"))])


@pytest.mark.parametrize(("module", "name"), [("echo", "password"), ("send", "key")])
def test_a_credential_written_in_a_step_stays_out_of_the_journal(world, module, name):
    steps = [{"id": each, "module": module, "inputs": {name: "hunter2"}} for each in "ab"]
    world.run(steps[0], ASK, steps[1])
    assert world.holders_of("hunter2") == {".secrets"}
    assert (world.runner().approve("last").status, world.calls) == ("succeeded", [("b", "hunter2")])
    assert (world.holders_of("hunter2"), list(Store().workflow("last").all_steps)) == (set(), ["a", "ok", "b"])


def test_a_sub_workflows_secret_input_is_masked(world):
    child = {"inputs": {"pin": {"secret": True}}, "steps": [step("a", "send", "${initial_input.pin}")]}
    world.folder.write("child.json", json.dumps(child))
    world.run({"id": "child", "workflow": "child.json", "inputs": {"pin": "${'hunter' + '-2000'}"}})
    assert (world.calls[0][1], world.holders_of("hunter-2000")) == ("hunter-2000", set())


def test_a_loop_that_reads_a_secret_and_a_long_list_stores_the_list_once(world, monkeypatch):
    monkeypatch.setenv("KEY", "hunter-2000")
    rows = [f"row-{number:04}" for number in range(400)]
    loop = step("a", "echo", "${upper(secrets.KEY) + initial_input.rows[index]}", foreach="${initial_input.rows}")
    world.run(loop, ASK, given={"rows": rows})
    assert Store().logs("last")[-1].message == "got ***"
    with sqlite3.connect(".tejun/journal.db") as journal:
        assert journal.execute("SELECT count(*) FROM blobs WHERE content LIKE '%row-0399%'").fetchone()[0] <= 2
    journal.close()
    assert (world.runner().approve("last").status, world.calls) == ("succeeded", [])


def test_short_fields_that_are_read_and_what_is_made_of_a_credential_are_not_stored(world, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-live-abcdef123456")
    world.registry.register_module("enter", lambda: {"body": {"user": {"sid": "Zx9q1"}}})
    values = ["${body.user.sid}", "${upper(env.SHOP_API_KEY)}", "${'real orders' if env.SHOP_API_KEY else 'none'}"]
    enter = {"id": "enter", "module": "enter", "secret": True, "outputs": {"body": "body"}}
    waiting = world.run(enter, {"id": "send", "module": "send", "inputs": {"value": values}}, ASK)
    assert world.calls == [("send", ["Zx9q1", "SK-LIVE-ABCDEF123456", "real orders"])]
    assert (world.runner().approve(waiting.run_id).status, world.calls) == ("succeeded", [])
    stored = b"".join(file.read_bytes() for file in (world.folder / ".tejun").glob("journal.db*"))
    assert b"Zx9q1" not in stored
    assert b"ABCDEF" not in stored
    assert b"real orders" in stored
