from hypothesis import given
from hypothesis import strategies as st

from eelma.steps.words import name_parts


@given(st.text("aBcDE1w._-@/ ", max_size=20))
def test_a_name_has_the_same_parts_beside_one_in_another_script(name):
    assert name_parts(f"{name} é") == [*name_parts(name), "é"]
