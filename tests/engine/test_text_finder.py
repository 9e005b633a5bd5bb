import re

from hypothesis import given, strategies as st

from tejun.tasks.text_finder import TextFinder

WORDS = st.text("ab", min_size=4, max_size=7)


@given(st.sets(WORDS, min_size=1), st.text("ab ", max_size=40), st.sampled_from([0, 400]))
def test_it_finds_what_a_regular_expression_finds_among_few_texts_or_many(wanted, text, others):
    finder = TextFinder()
    for each in [*wanted, *(f"other-{number}" for number in range(others))]:
        finder.add(each)
    pattern = "|".join(sorted(wanted, key=len, reverse=True))
    assert finder.spans(text) == [match.span() for match in re.finditer(pattern, text)]
