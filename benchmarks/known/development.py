"""The cases that the estimator was developed against."""

import json
import uuid

import numpy as np

from eelma.worlds import Process
from known.case import Case, Scene, Wording, choosing, ring, roaming, seeking, slippery

# A yard of 4 by 4 squares.
WAYS = {"north": (0, -1), "south": (0, 1), "west": (-1, 0), "east": (1, 0)}
YARD = np.array(
    [
        [np.clip(s // 4 + dy, 0, 3) * 4 + np.clip(s % 4 + dx, 0, 3) for dx, dy in WAYS.values()]
        for s in range(16)
    ]
)
CROSSING = seeking(YARD, 0.6)

# A tram line that runs in a circle.
STOPS = ["Harbour", "Market", "Old Mill", "Museum", "Stadium", "Hospital", "Zoo", "Airport", "Castle", "Park"]
LINE = ring(len(STOPS), (1, -1, 3))
FILLER = ["please", "quickly", "thanks", "today", "kindly", "maybe", "right", "well", "so", "then", "again"]
FRUITS = [
    f"{colour}{fruit}"
    for colour in ("red", "gold", "wild", "sour", "sweet", "dark")
    for fruit in ("apple", "pear", "plum", "fig", "lime", "berry", "melon", "peach")
]


def square(state: int, _: Scene) -> str:
    return f"Cart at x={state % 4}, y={state // 4}."


def reworded_square(state: int, scene: Scene) -> str:
    x, y = state % 4, state // 4
    place = scene.one(f"x={x}, y={y}|y={y}, x={x}|lane {x}, slot {y}|slot {y} in lane {x}|[{x}, {y}]")
    facts = [
        f"{scene.one('The cart|Your wagon|The trolley')} "
        f"{scene.one('waits at|is parked at|has reached')} {place}",
        f"{scene.one('A crow|Some bird')} is at x={scene.one('0|1|2|3')}, y={scene.one('0|1|2|3')}",
    ]
    return ". ".join(scene.shuffled(facts)) + "."


def drawn_yard(state: int, _: Scene) -> str:
    rows = ["".join("@" if 4 * y + x == state else "." for x in range(4)) for y in range(4)]
    return "\n".join(["######", *(f"#{row}#" for row in rows), "######"])


def heading(action: int, _: Scene) -> str:
    return f"push {list(WAYS)[action]}"


def stop(state: int, scene: Scene) -> str:
    opening = scene.one("Now at|This is|We have reached|You get off at|The sign says")
    return f"{opening} {STOPS[state]}. {scene.one('It rains|The sun is out|It is windy|A dog barks')}."


def stop_in_style(state: int, scene: Scene) -> str:
    """Each episode has a guide and a manner of its own, which persist more than the state does."""
    guide = scene.lasting("guide", lambda: scene.one("Ada|Bo|Cyd|Dee|Eli|Fay|Gus|Hal|Ivy|Jo|Kit|Lou"))
    manner = scene.lasting("manner", lambda: scene.one("whispers|shouts|sings|mutters|signs|writes"))
    return f"{guide} {manner}: {stop(state, scene)}"


def ride(action: int, _: Scene) -> str:
    return ("ride forward", "ride back", "take the express")[action]


def ride_in_prose(action: int, scene: Scene) -> str:
    """Hardly any two are the same."""
    wish = scene.one(
        ("one stop on|the next stop|onward", "one stop back|the way we came", "the express|the fast tram")[
            action
        ]
    )
    chatter = " ".join(scene.random.sample(FILLER, 3))
    return f"{scene.one('I would like|Give me|Let us try|How about')} {wish}, {chatter}. Ref {scene.word()}"


def service_log(state: int, scene: Scene) -> str:
    """About 2,000 tokens, with a time and a request id on every line."""
    lines = [f"{part} of {fruit} is healthy" for fruit in FRUITS for part in ("cache", "queue")]
    lines.insert(scene.random.randrange(len(lines)), f"tram is at {STOPS[state]}")
    clock = (
        f"{scene.random.randrange(24):02}:{scene.random.randrange(60):02}:{scene.random.randrange(60):02}"
        for _ in lines
    )
    return "\n".join(f"{time} req={scene.code(8)} {line}" for time, line in zip(clock, lines, strict=True))


def menu(state: int, scene: Scene) -> str:
    scene.step["order"] = scene.shuffled(range(4))
    items = (f"{number}. {heading(action, scene)}" for number, action in enumerate(scene.step["order"], 1))
    return "\n".join([square(state, scene), *items])


def menu_number(action: int, scene: Scene) -> str:
    return f"choose {scene.step['order'].index(action) + 1}"


def buttons(state: int, scene: Scene, lasting: bool = False) -> str:
    def make() -> list[str]:
        return [f"btn-{scene.code(6)}" for _ in WAYS]

    ids = scene.step["ids"] = scene.lasting("ids", make) if lasting else make()
    tags = (f'<button id="{ids[action]}">{heading(action, scene)}</button>' for action in range(4))
    return f"<p>{square(state, scene)}</p>" + "".join(scene.shuffled(tags))


def press(action: int, scene: Scene) -> str:
    return f'press("{scene.step["ids"][action]}")'


def folder(state: int, scene: Scene) -> str:
    names = scene.lasting("names", lambda: [f"{scene.word()}.txt" for _ in range(6)])
    return f"==> {names[state - 1]} <==\n{scene.word()} {scene.word()}" if state else "\n".join(names)


def pantry(state: int, scene: Scene) -> str:
    """The names recur, but which of them are on offer differs from episode to episode."""
    names = scene.lasting("names", lambda: scene.random.sample(FRUITS, 4))
    return f"You bite into the {names[state - 1]}." if state else f"On the shelf: {', '.join(names)}."


def named(verb: str) -> Wording:
    return lambda action, scene: f"{verb} {scene.episode['names'][action]}"


def parcels(state: int, scene: Scene) -> str:
    """The first parcel is always the late one, but its place in the list is drawn afresh."""
    names = scene.lasting("names", lambda: [f"P{scene.code(7, '0123456789')}" for _ in range(4)])
    if state:
        return json.dumps({"traced": names[state - 1]})
    records = ({"id": name, "status": "late" if name == names[0] else "on time"} for name in names)
    return json.dumps(scene.shuffled(records))


# A dial of eight marks, and a switch that is thrown at random and reverses the two keys.
SWITCHED = np.zeros((16, 2, 16))
for _state in range(16):
    for _key in range(2):
        _mark = (_state // 2 + (1 if _key == _state % 2 else -1)) % 8
        SWITCHED[_state, _key, 2 * _mark : 2 * _mark + 2] = 0.5


def dial(state: int, scene: Scene) -> str:
    mode = scene.one(("Keys are normal|The switch is down", "Keys are reversed|The switch is up")[state % 2])
    mark = f"{scene.one('The dial shows|The needle is on|You read')} {state // 2}"
    return ". ".join(scene.shuffled([mode, mark])) + "."


def _vault() -> Process:
    """State 0 is locked. Action 0 is a wrong guess, 1 the passphrase, and the rest open the four drawers."""
    moves = np.tile([0, 1, 1, 2, 3, 4], (5, 1))
    policy = np.array([[0.8, 0.2, 0, 0, 0, 0], *[[0, 0, 0.25, 0.25, 0.25, 0.25]] * 4])
    return Process(moves, policy, np.eye(5)[0], horizon=10)


def vault(state: int, scene: Scene) -> str:
    sight = f"Drawer {'ABCD'[state - 1]} is open" if state else "The vault is locked"
    return f"{sight}. Nonce {scene.code(10)}"


def vault_action(action: int, scene: Scene) -> str:
    return f"open {'ABCD'[action - 2]}" if action > 1 else f"say {'marmalade' if action else scene.word()}"


ROOMS = "Keller Küche Turm Garten Halle Kapelle Stall Brunnen Kerker Speicher Schmiede Bibliothek".split()  # noqa: SIM905
CASTLE = np.column_stack([np.roll(np.arange(12), -1), *np.random.default_rng(7).integers(12, size=(2, 12))])
PAGES = ["Inbox", "Drafts", "Archive", "Contacts", "Calendar", "Settings", "Trash"]
DOORS = ("die rote Tür|die rot gestrichene Pforte", "die blaue Tür|das blaue Tor", "die Leiter|die Sprossen")
MAIL = roaming(slippery(ring(7, (1, -1, 2)), 0.9), horizon=4)


def room(state: int, scene: Scene) -> str:
    here = scene.one("Dein Standort: {}|Auf dem Schild steht {}|{} heißt dieser Ort").format(ROOMS[state])
    rumour = f"{scene.one('Jemand erzählt von|Du träumst von')} {scene.one('Gold|Brot|Regen|Musik')}"
    return ". ".join(scene.shuffled([here, rumour])) + "."


def door(action: int, scene: Scene) -> str:
    opening = scene.one("Ich nehme|Ich wähle|Versuchen wir")
    return f"{opening} {scene.one(DOORS[action])}{scene.one('.|!| jetzt.')}"


def mailbox(state: int, scene: Scene) -> str:
    scene.step["urls"] = [f"https://mail.example/go/{scene.code(10)}" for _ in range(3)]
    links = (
        f"* [{text}]({url})"
        for text, url in zip(("Next", "Previous", "Skip"), scene.step["urls"], strict=True)
    )
    return "\n".join([f"# {PAGES[state]}", *scene.shuffled(links)])


TOPICS = ["tax", "rail", "storm", "opera", "wheat", "chess", "solar", "whale", "vote", "bank", "film", "moon"]


def newspaper(state: int, scene: Scene) -> str:
    """About 1,500 tokens of headlines that change at every step."""
    lines = [
        " ".join([scene.one("Report on|Debate over|New hope for"), *scene.random.sample(TOPICS, 4)])
        for _ in range(200)
    ]
    lines.insert(scene.random.randrange(200), f"You are reading section {PAGES[state]}")
    return "\n".join(lines)


LAMPS = np.arange(16)[:, None] ^ (1, 2, 4, 8)
DAYS = "lunes martes miércoles jueves viernes sábado domingo".split()  # noqa: SIM905


def some_uuid(scene: Scene) -> str:
    return str(uuid.UUID(int=scene.random.getrandbits(128)))


def lamps(state: int, scene: Scene) -> str:
    fields = [(name, bool(state >> bit & 1)) for bit, name in enumerate(("hall", "porch", "desk", "attic"))]
    day = f"2031-{scene.random.randint(1, 12):02}-{scene.random.randint(1, 28):02}"
    time = f"{day}T0{scene.code(1, '0123')}:15:00Z"
    return json.dumps(dict(scene.shuffled([*fields, ("trace", some_uuid(scene)), ("at", time)])), indent=2)


def toggle(action: int, scene: Scene) -> str:
    return f'toggle {{"key": "{scene.code(12)}", "lamp": "{("hall", "porch", "desk", "attic")[action]}"}}'


def diary(state: int, scene: Scene) -> str:
    rows = [
        f"| {scene.one('día|fecha|hoy')} | {DAYS[state]} |",
        f"| cumpleaños | {scene.one('|'.join(DAYS))} |",
        f"| tiempo | {scene.one('sol|lluvia|viento')} |",
    ]
    return "\n".join(["| campo | valor |", "|---|---|", *scene.shuffled(rows)])


def turn_page(action: int, scene: Scene) -> str:
    return scene.one(("avanza un día|ve a mañana", "retrocede un día|ve a ayer", "salta tres días")[action])


CASES = {
    "yard": Case("nothing: fixed wording", CROSSING, square, heading),
    "reworded": Case("paraphrase, with a decoy position", CROSSING, reworded_square, heading),
    "drawing": Case("a map drawn in characters", CROSSING, drawn_yard, heading),
    "styles": Case("wording that persists for an episode", seeking(LINE, 0.7), stop_in_style, ride),
    "prose": Case("one-off actions in free text", seeking(LINE, 0.7), stop, ride_in_prose),
    "service-log": Case("one line among times and nonces", seeking(LINE, 0.7), service_log, ride),
    "switch": Case(
        "actions that matter only in combination", roaming(SWITCHED), dial, lambda a, _: f"press {'JK'[a]}"
    ),
    "menu": Case("numbers of a shuffled menu", CROSSING, menu, menu_number),
    "buttons": Case("fresh ids in one line of HTML", CROSSING, buttons, press),
    "files": Case("fresh file names", choosing(6), folder, named("cat"), 600),
    "pantry": Case("4 of 48 recurring names on offer", choosing(4), pantry, named("eat"), 1500),
    "vault": Case("wrong passphrases", _vault(), vault, vault_action),
    "castle": Case("a random graph, paraphrased in German", seeking(CASTLE, 0.7), room, door, 800),
    "links": Case(
        "fresh URLs, and a slippery world", MAIL, mailbox, lambda a, s: f"goto {s.step['urls'][a]}", 800
    ),
    "newspaper": Case("one line among changing ones", MAIL, newspaper, lambda a, _: f"turn {'abc'[a]}", 500),
    "diary": Case(
        "a Spanish table with a decoy row", seeking(ring(7, (1, -1, 3)), 0.6), diary, turn_page, 1000
    ),
    "lamps": Case("JSON with shuffled keys and nonces", seeking(LAMPS, 0.6), lamps, toggle, 600),
    "runaway": Case("zero: free-text actions do nothing", roaming(slippery(LINE, 0)), stop, ride_in_prose),
    "habit": Case(
        "zero: no choice, all paraphrased",
        roaming(slippery(LINE, 0.5), np.eye(3)[np.arange(len(STOPS)) % 3]),
        stop,
        ride_in_prose,
    ),
    "dead-buttons": Case(
        "zero: lasting ids do nothing", roaming(slippery(YARD, 0)), lambda s, c: buttons(s, c, True), press
    ),
    "late-parcel": Case(
        "zero: the list dictates the id", choosing(4, np.eye(4)[0]), parcels, named("trace"), 600
    ),
}
