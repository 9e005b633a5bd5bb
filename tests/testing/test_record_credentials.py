import json

from tejun import Store, TaskRunner, record_test, run_tests

TASKS = """
    import json
    from tejun import task

    @task
    def login():
        body = {"access_token": "t0ken-from-login", "next_page_token": "page-two-of-many"}
        cookies = ["sid=c00kie-from-login; Expires=Wed, 21 Oct 2026 07:28:00 GMT", "u=q1z; Path=/"]
        headers = {"set-cookie": ", ".join(cookies)}
        return {"json": body, "text": json.dumps(body), "headers": headers, "header_lists": {"set-cookie": cookies}}

    @task
    def fetch(url, headers):
        return {"echo": json.dumps(headers)}
"""


def test_a_recorded_test_has_no_cookie_or_token_and_passes(folder):
    headers = {
        "Authorization": "Bearer ${steps.a.outputs.json.access_token}",
        "Cookie": "${split(steps.a.outputs.header_lists['set-cookie'][0], ';')[0]}; own=z9y",
        "X-Api-Key": "written-in-the-file",
    }
    answer = "steps.a.outputs.json"
    url = f"https://api.example/${{{answer}.access_token}}?page_token=${{{answer}.next_page_token}}"
    steps = [{"id": "a", "module": "login"}, {"id": "b", "module": "fetch", "inputs": {"url": url, "headers": headers}}]
    folder.write("tasks.py", TASKS)
    folder.write("flow.json", json.dumps({"tasks": ["tasks.py"], "steps": steps}))
    assert TaskRunner("flow.json", store=Store()).run().status == "succeeded"
    text = record_test("last")
    assert [each for each in ("t0ken", "c00kie", "q1z", "z9y", "written-in") if each in text] == []
    assert "page-two-of-many" in text
    folder.write("flow.test.yaml", text)
    assert run_tests("flow.test.yaml").passed
