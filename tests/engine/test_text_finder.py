import re

from hypothesis import given, strategies as st

from tejun.tasks.masking.text_finder import TextFinder

WORDS = st.text("ab", min_size=4, max_size=24)


@given(st.sets(WORDS, min_size=1), st.lists(st.text("ab ", max_size=9), max_size=5), st.sampled_from([0, 400]))
def test_it_finds_what_a_regular_expression_finds_among_few_texts_or_many(wanted, fillers, others):
    text = "".join(filler + word for filler, word in zip(fillers, sorted(wanted), strict=False))
    finder = TextFinder()
    for each in [*wanted, *(f"other-{number}" * (number % 3 + 1) for number in range(others))]:
        finder.add(each)
    pattern = "|".join(sorted(wanted, key=len, reverse=True))
    assert finder.spans(text) == [match.span() for match in re.finditer(pattern, text)]
