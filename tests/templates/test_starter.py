def test_it_greets_and_saves(use_template, run, folder):
    use_template("starter")
    assert run(greeting="Hi")["outputs"]["greetings"] == ["Hi, world!", "Hi, 世界!"]
    assert (folder / "greetings.txt").read_text("utf-8") == "Hi, world!\nHi, 世界!"


def test_it_explains_a_failure(use_template, run, folder):
    use_template("starter")
    (folder / "greetings.txt").mkdir()
    result = run()
    assert result["status"] == "failed"
    assert "Nothing was saved: cannot write greetings.txt" in result["log"]
