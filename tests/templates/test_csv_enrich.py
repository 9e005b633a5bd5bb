import csv
from collections import Counter

import pytest
from support.http_server import HttpServer, Reply


@pytest.fixture(autouse=True)
def template(use_template):
    use_template("csv-enrich")


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_five_thousand_rows_through_an_api_that_pushes_back(run, folder):
    # At the template's own rate this would take most of a minute.
    workflow = (folder / "workflow.yaml").read_text("utf-8")
    folder.write("workflow.yaml", workflow.replace("rate_limit: 100/second", "rate_limit: 5000/second"))
    folder.write("big.csv", "id,domain\n" + "".join(f"{n},{n}.example\n" for n in range(5000)))
    asked = Counter()

    def api(request):
        number = int(request.query["q"][0].partition(".")[0])
        asked[number] += 1
        if number % 1000 == 1 and asked[number] == 1:
            return Reply(429, headers={"retry-after": "1"})
        return Reply(json={"double": number * 2}) if number % 100 else Reply(404)

    with HttpServer(api) as server:
        result = run(url=server.url, file="big.csv")
    assert result["outputs"] == {"enriched": 4950, "failed": 50}
    assert rows_of(folder / "enriched.csv") == [
        {"id": str(n), "domain": f"{n}.example", "double": str(n * 2)} for n in range(5000) if n % 100
    ]
    failures = rows_of(folder / "failures.csv")
    assert [row["id"] for row in failures] == [str(n) for n in range(0, 5000, 100)]
    assert "404" in failures[0]["lookup_error"]
    assert asked.total() == 5005


def test_a_shared_value_is_asked_once_and_no_column_is_overwritten(run, folder):
    folder.write("mine.csv", "Name;Domain\nA;x.example\nB; x.example \n")
    with HttpServer(Reply(json={"Name": "theirs"})) as server:
        run(url=server.url, file="mine.csv")
    assert len(server.requests) == 1
    assert [(row["Name"], row["lookup_Name"]) for row in rows_of(folder / "enriched.csv")] == [
        ("A", "theirs"),
        ("B", "theirs"),
    ]


def test_a_wrong_column_is_named_before_any_request(run):
    with HttpServer() as server:
        result = run(url=server.url, column="site")
    assert "company, domain" in result["error"]["message"]
    assert not server.requests


def test_it_runs_on_its_sample_api_and_its_failures_can_be_run_again(run, folder, sample_api):
    assert run(url=sample_api())["outputs"] == {"enriched": 4, "failed": 2}
    with HttpServer(Reply(json={"employees": 1})) as server:
        run(url=server.url, file="failures.csv", output="more.csv")
    assert rows_of(folder / "more.csv") == [{"company": "Gone Fishing", "domain": "gone.invalid", "employees": "1"}]
    assert [row["lookup_error"] for row in rows_of(folder / "failures.csv")] == ["the domain is empty"]
