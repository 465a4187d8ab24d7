"""A log that meets every rule by which text is rewritten or read, for freezing estimators on."""

import json
from random import Random

from eelma import Episode, Step

PLACES = ("orders", "catalogue", "map", "menu", "form", "stock", "notice")
GOODS = [
    f"{wood} {thing}"
    for wood in ("Oak", "Pine", "Ash", "Elm", "Fir", "Yew", "Teak")
    for thing in ("desk", "lamp", "shelf", "chair", "clock", "bench")
]
WAYS = ("north", "south", "east")
ERRORS = (
    "Error: nothing happened",
    "bash: warp: command not found",
    "Traceback (most recent call last):\nKeyError",
    '{"error": "refused"}',
    "Invalid action.",
)


def _code(rng):
    return f"{rng.choice('WXYZ')}{rng.randrange(10**5, 10**6)}"


def _page(place, rng):
    """An observation, and three actions that refer to it. The third item is what each result mentions."""
    ids, order = [_code(rng) for _ in WAYS], rng.sample(range(3), 3)
    if place == "orders":  # records in indented JSON, which their results mention again
        records = [
            {"order_id": code, "placed": f"2031-0{rng.randint(1, 9)}-1{n}"} for n, code in enumerate(ids)
        ]
        return json.dumps({"orders": records}, indent=1), [f"get_order({code})" for code in ids], ids
    if place == "catalogue":  # a long page of numbered elements
        lines = [f"link '{name}'" for name in GOODS]
        for way in WAYS:
            lines.insert(rng.randrange(len(lines)), f"button 'Go {way}'")
        first = rng.randrange(900)
        clicks = [f"click [{first + n}]" for way in WAYS for n, line in enumerate(lines) if way in line]
        return "\n".join(f"\t[{first + n}] {line}" for n, line in enumerate(lines)), clicks, None
    if place == "map":  # a drawing, whose mark turns the actions
        return (
            "\n".join(
                ["#####", *("#" + "." * n + "@ab"[k] + "." * (2 - n) + "#" for n, k in enumerate(order))]
            ),
            [f"step {order.index(n)}" for n in range(3)],
            None,
        )
    if place == "menu":
        items = "\r\n".join(f"{n}. walk {WAYS[way]}" for n, way in enumerate(order, 1))
        return (
            f"Room 1037 at {rng.randrange(24)}:{rng.randrange(10, 60)}\r\n{items}",
            [f"choose {order.index(n) + 1}" for n in range(3)],
            None,
        )
    if place == "form":  # HTML on one line
        tags = "".join(f'<a id="{ids[n]}">Sail {WAYS[n]}</a>' for n in order)
        return f"<p>港口 Hafen</p>{tags}", [f'press("{code}")' for code in ids], None
    if place == "stock":  # YAML, with rare words for names
        names = ["".join(rng.choices("bcdfghklmnprst", k=7)) for _ in WAYS]
        items = "\n".join(f"- handle: {names[n]}\n  does: haul {WAYS[n]}" for n in order)
        return f"controls:\n{items}", [f"pull {name}" for name in names], None
    names = rng.sample(("plum", "fig", "lime", "pear", "kiwi"), 3)  # recurring names, which results echo
    return f"On offer: {', '.join(names)}. Take one!", [f"eat {name}" for name in names], names


def errands(numbers, agents=("ann", "bob")):
    """Each task has a goal and two episodes. An agent leans towards its goal's way, and some actions fail."""
    for number in numbers:
        rng, task = Random(number), number // 2
        place, steps, mention = rng.randrange(len(PLACES)), [], ""
        while len(steps) < 7:
            text, actions, mentioned = _page(PLACES[place], rng)
            text += mention
            if rng.random() < 0.1:
                flagged = rng.random() < 0.3
                steps.append(Step(text, f"warp {_code(rng)}", failed=flagged or None))
                text = text if flagged else rng.choice(ERRORS)
            way = task % 3 if rng.random() < (0.6, 0.3)[number % 2] else rng.randrange(3)
            steps.append(Step(text, actions[way]))
            mention = f"\nDone with {mentioned[way]}." if mentioned else ""
            place = (place + 1 + way) % len(PLACES)
        steps.append(Step(_page(PLACES[place], rng)[0] + mention))
        goal = f"Head {WAYS[task % 3]} for ticket {_code(Random(task))}."
        yield Episode(steps, agent=agents[number % len(agents)], id=str(number), task=f"t{task}", goal=goal)
