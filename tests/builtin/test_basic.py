from support.one_step import failure_of, outputs_of, run_step

from tejun import TaskRunner


def test_set_takes_any_name_and_makes_variables():
    values = {"ctx": 1, "values": "42", "self": [None], "名前": 1234567890123456789}
    result = run_step("set", **values)
    assert {name: result[name] for name in values} == values


def test_log_writes_values_as_json(capsys):
    step = {"id": "say", "module": "log", "inputs": {"message": {"町": [True, None]}}}
    TaskRunner({"steps": [step]}, verbose=True).run()
    assert '{"町": [true, null]}' in capsys.readouterr().err


def test_fail_gives_its_message_and_is_not_retried():
    result = run_step("fail", {"retries": 3}, message="out of stock")
    assert "out of stock" in result["last_error_message"]
    assert result.steps[0].attempts == 1


def test_sleep_takes_a_number_written_as_text():
    assert outputs_of("sleep", seconds="0.01") == {}


def test_sleep_is_ended_by_a_timeout():
    assert "Timeout" in failure_of("sleep", {"timeout_seconds": 0.1}, seconds=3600).type


def test_sleep_refuses_a_negative_time():
    assert "zero or more" in failure_of("sleep", seconds=-1).message
