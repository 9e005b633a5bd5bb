import base64
import json
from urllib.parse import quote

import pytest

from tejun import ServiceRegistry, Store, TaskRunner

SECRET = 'k3y/"秘密"+first-line\nsecond line here'


def leak(folder, spell, value="${secrets.KEY}"):
    """Runs a task that logs, returns and raises a spelling of its input. Gives that, and all that was shown."""
    registry, events, spelt = ServiceRegistry(), [], []

    def careless(value, ctx):
        spelt.append(spell(value))
        ctx.log(f"using {spelt[-1]} now")
        if ctx.step_id == "b":
            raise ValueError(f"refused {spelt[-1]} again")
        return {"echo": {"text": f"got {spelt[-1]} back"}}

    registry.register_module("careless", careless)
    steps = [
        {"id": name, "module": "careless", "inputs": {"value": value}, "outputs": {"echo": "echo"}} for name in "ab"
    ]
    result = TaskRunner({"steps": steps}, registry, store=True, on_event=events.append).run()
    assert result["echo"] == {"text": f"got {spelt[0]} back"}, "masking must not alter data"
    store = Store()
    shown = [result.to_dict(), result.error, store.logs("last"), [each.outputs for each in store.attempts("last")]]
    shown += [dict(event.data) for event in events if event.kind == "log"]
    stored = b"".join(file.read_bytes() for file in (folder / ".tejun").iterdir())
    return spelt[0], json.dumps([shown, repr(result)], ensure_ascii=False), stored


@pytest.mark.parametrize(
    "spell",
    [
        lambda key: key,
        lambda key: json.dumps(key)[1:-1],
        lambda key: quote(key, safe=""),
        lambda key: base64.b64encode(key.encode()).decode(),
        lambda key: base64.urlsafe_b64encode(key.encode()).decode(),
        lambda key: key.splitlines()[1],
        lambda key: json.dumps(key)[1:-1].replace("/", "\\/"),
        lambda key: json.dumps(json.dumps(key, ensure_ascii=False)[1:-1], ensure_ascii=False)[1:-1],
        lambda key: repr(key.encode())[2:-1],
    ],
    ids=["plain", "json", "url", "base64", "url-safe base64", "one line", "escaped slash", "json twice", "bytes"],
)
def test_a_secret_is_masked_in_each_spelling(folder, monkeypatch, spell):
    monkeypatch.setenv("KEY", SECRET)
    spelt, shown, stored = leak(folder, spell)
    assert "using *** now" in shown
    assert "got *** back" in shown
    assert "refused *** again" in shown
    assert json.dumps(spelt)[1:-1].encode() not in stored


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_inside_basic_authentication_is_masked(folder, monkeypatch, user):
    monkeypatch.setenv("KEY", "correct horse battery")
    spelt, shown, stored = leak(folder, lambda key: base64.b64encode(f"{user}:{key}".encode()).decode())
    assert spelt[8:24] not in shown + stored.decode(errors="replace")


def test_what_an_expression_makes_of_a_secret_is_masked(folder, monkeypatch):
    monkeypatch.setenv("KEY", '{"password": "open-sesame"}')
    spelt, shown, stored = leak(folder, str, "${from_json(secrets.KEY).password}")
    assert spelt == "open-sesame"
    assert spelt not in shown + stored.decode(errors="replace")


def test_a_one_letter_secret_is_masked_without_eating_words(folder, monkeypatch):
    monkeypatch.setenv("KEY", "a")
    _, shown, _ = leak(folder, str)
    assert "got *** back" in shown
    assert "refused *** again" in shown


def test_a_secret_can_come_from_a_file(folder, monkeypatch):
    monkeypatch.setenv("KEY_FILE", str(folder.write("key.txt", b"from-a-file\r\n")))
    assert leak(folder, str)[0] == "from-a-file"
    monkeypatch.setenv("KEY_FILE", "missing.txt")
    error = TaskRunner({"steps": [{"id": "a", "module": "log", "inputs": {"message": "${secrets.KEY}"}}]}).run().error
    assert "cannot read the secret KEY from missing.txt" in error.message
