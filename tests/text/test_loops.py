import pytest

from eelma.text.loops import Loop, LoopDetector, find_loops


@pytest.mark.parametrize(
    ("steps", "loops"),
    [
        ("xaaaay", []),
        ("xaaaaaaay", [Loop(1, 7, 1)]),
        ("ababa", []),
        ("xababab", [Loop(1, 6, 2)]),
        ("abcabcabcabx", [Loop(0, 11, 3)]),
        ("aaaaaxbcbcbc", [Loop(0, 5, 1), Loop(6, 6, 2)]),
        ("abcdefghij", []),
    ],
)
def test_loops_are_found_at_their_full_length(steps, loops):
    assert find_loops((letter, "act") for letter in steps) == loops


def test_one_action_that_keeps_changing_the_observation_is_progress():
    assert find_loops((f"page {n}", "next") for n in range(20)) == []


def test_a_loop_is_reported_as_soon_as_it_is_one_and_keeps_its_start():
    detector = LoopDetector()
    starts = [loop and loop.start for loop in (detector.add(letter, "act") for letter in "xaaaaaay")]
    assert starts == [None] * 5 + [1, 1, None]
