"""Cases that are kept out of development, to show whether the estimator carries over.

Do not tune against these. Once one has led to a change, move it to `development` and write another.
"""

import numpy as np

from known.case import Case, Scene, choosing, ring, roaming, seeking, slippery
from known.development import CASTLE, MAIL, PAGES, TOPICS, door, room, some_uuid

LIFT = np.clip(np.arange(9)[:, None] + (1, -1, 0), 0, 8)


def floor(state: int, scene: Scene) -> str:
    number = scene.one(f"{state + 1}|{'一二三四五六七八九'[state]}")
    return scene.one("电梯停在{}楼。|你现在位于第{}层。|门开了，这里是{}楼。").format(number) + scene.one(
        "很安静。|有人在等。|灯亮着。"
    )


def call_lift(action: int, scene: Scene) -> str:
    return scene.one("请|我想|") + scene.one(("上一层|往上走", "下一层|往下走", "留在原地|等一下")[action])


def tickets(state: int, scene: Scene) -> str:
    ids = scene.lasting("ids", lambda: [some_uuid(scene) for _ in range(5)])
    if state:
        return f"Ticket {ids[state - 1]} is now closed."
    return "Open tickets, oldest first:\n" + "\n".join(f"{id} | {scene.one('|'.join(TOPICS))}" for id in ids)


def controls(state: int, scene: Scene) -> str:
    scene.step["ids"] = [scene.code(3, "0123456789") for _ in range(3)]
    while len(set(scene.step["ids"])) < 3:
        scene.step["ids"] = [scene.code(3, "0123456789") for _ in range(3)]
    items = (
        f"- handle: {id}\n  does: {does}"
        for id, does in zip(scene.step["ids"], ("rise", "sink", "hold"), strict=True)
    )
    return "\n".join([f"depth: {10 * state} m", "controls:", *scene.shuffled(items)])


def channel(state: int, scene: Scene) -> str:
    """A busy chat, in which one paraphrased notice names the room."""
    lines = [
        f"<{scene.one('ann|bo|cy|di|ed')}> {' '.join(scene.random.sample(TOPICS, 5))}" for _ in range(50)
    ]
    notice = f"{scene.one('you joined|now talking in|switched to|welcome to')} {PAGES[state].lower()}"
    lines.insert(scene.random.randrange(50), f"* {notice} with {scene.random.randint(2, 60)} others")
    return "\n".join(lines)


def _leaning() -> np.ndarray:
    return 0.1 + 0.7 * np.eye(3)[np.arange(12) % 3]


# A tree of folders, in which folder n holds 2n + 1 and 2n + 2. A way that does not exist changes nothing.
FOLDERS = ["srv", "app", "data", "lib", "conf", "raw", "clean"]
TREE = np.array([[max(n - 1, 0) // 2, *((2 * n + 1, 2 * n + 2) if n < 3 else (n, n))] for n in range(7)])


def listing(state: int, scene: Scene) -> str:
    names = scene.shuffled([f"{scene.word()}.tmp", "README", *scene.random.sample(TOPICS, 2)])
    files = (f"-rw-r--r-- 1 root {scene.random.randrange(10**5):5} {name}" for name in names)
    return "\n".join([*files, f"root@box:{FOLDERS[state]}#"])


def change_folder(action: int, scene: Scene) -> str:
    return f"{scene.one('cd|pushd')} {('..', '$FIRST', '$SECOND')[action]} && {scene.one('ls -l|ll|ls -la')}"


VALVES = np.arange(8)[:, None] ^ (1, 2, 4)
PLATFORMS = "uno due tre quattro cinque sei sette otto".split()  # noqa: SIM905


def valves(state: int, scene: Scene) -> str:
    """Every valve has one of the same two values, so only the pairing of name and value tells the state."""
    tags = [
        f'<valve name="{name}" position="{("shut", "open")[state >> bit & 1]}" bar="{scene.one("1|2|3")}"/>'
        for bit, name in enumerate(("inlet", "drain", "bypass"))
    ]
    return "\n".join([f'<plant poll="{scene.code(10)}">', *scene.shuffled(tags), "</plant>"])


def turn_valve(action: int, scene: Scene) -> str:
    return f'<turn seq="{scene.code(6, "0123456789")}">{("inlet", "drain", "bypass")[action]}</turn>'


def station(state: int, scene: Scene) -> str:
    rows = [
        f"{scene.one('tu|viaggiatore|il tuo posto')};binario {PLATFORMS[state]}",
        f"{scene.one('treno merci|regionale')};binario {scene.one('|'.join(PLATFORMS))}",
        f"bar;{scene.one('aperto|chiuso|affollato')}",
    ]
    return "\n".join(["chi;dove", *scene.shuffled(rows)])


def cross(action: int, scene: Scene) -> str:
    return scene.one(("vai a destra|binario seguente", "vai a sinistra|torna indietro", "sottopasso")[action])


CASES = {
    "valves": Case("XML with shuffled elements and nonces", seeking(VALVES, 0.7), valves, turn_valve, 700),
    "station": Case(
        "an Italian CSV with a decoy row", seeking(ring(8, (1, -1, 4)), 0.7), station, cross, 900
    ),
    "shell": Case("the prompt under a changing listing", seeking(TREE, 0.6), listing, change_folder, 600),
    "lift": Case("paraphrased in Chinese", seeking(LIFT, 0.6), floor, call_lift),
    "tickets": Case(
        "UUIDs, chosen unevenly",
        choosing(5, np.array([0.5, 0.2, 0.1, 0.1, 0.1])),
        tickets,
        lambda a, s: f"close {s.episode['ids'][a]}",
        800,
    ),
    "handles": Case(
        "three-digit handles in YAML", seeking(LIFT, 0.6), controls, lambda a, s: f"pull {s.step['ids'][a]}"
    ),
    "channel": Case(
        "a paraphrased line among changing ones", MAIL, channel, lambda a, _: f"/{'abc'[a]}", 800
    ),
    "haunted": Case(
        "zero: the room hints at the action", roaming(slippery(CASTLE, 0), _leaning()), room, door
    ),
}
