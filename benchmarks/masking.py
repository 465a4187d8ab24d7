"""What masking takes for a secret in some logs, and its time as a ratio to that of reading them.

    python benchmarks/masking.py PATH...

It prints the secrets that it finds. Growth is measured on texts that repeat the start of a secret without
end. Exits 1 if the time for a character doubles on a text that is four times as long.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable
from functools import partial

import eelma
from eelma.masking import Masker, finding

STARTS = [
    "password=",
    'password="',
    "type password ",
    "mysql ",
    "://a:",
    "a:b@c",
    "cookie: a=b; ",
    "eyJ-",
    "sk-",
    "password|",
    "a,password\n",
    "(a,password) ",
    "密码是",
    "[+] a:b ",
    "$6$a",
    "1\ta,password\n",
    "passwords:\na1b2c\n",
    "passwords=[{",
    "create table a(pw x);INSERT INTO a VALUES(1);",
]
SIZES = 20_000, 80_000  # characters


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def main(paths: list[str]) -> bool:
    log: list[eelma.Episode] = []
    reading = cpu_seconds(lambda: [log.extend(eelma.load(path, skip_bad=True)) for path in paths])
    masker = Masker()
    masker.add(log)
    masking = cpu_seconds(lambda: masker.mask(""))
    steps = (step for episode in log for step in episode.steps)
    texts = {text for step in steps for text in (step.observation, step.action, step.reasoning) if text}
    texts |= {episode.goal for episode in log if episode.goal}
    found = Counter(text[start:end] for text in texts for start, end, _ in finding.read(text).places)
    for value, count in found.most_common():
        print(f"{count:6,}  {value[:80]!r}")
    print(f"{found.total():,} places in {len(texts):,} texts of {sum(map(len, texts)):,} characters.")
    print(f"Searching took {masking:.2f} s, which is {masking / reading:.2f} of the time to read the logs.")
    growth = {}
    for start in STARTS:
        short, long = (cpu_seconds(partial(masker.mask, start * (n // len(start)))) / n for n in SIZES)
        growth[start] = long / short
    print(f"The time for a character grew at most {max(growth.values()):.1f} times.")
    return max(growth.values()) < 2


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else 1)
