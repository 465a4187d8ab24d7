"""What eelma's speed is set against. Each is timed in this process, without its imports."""

import time
from pathlib import Path

import orjson
from sklearn.feature_extraction.text import TfidfVectorizer

import eelma


def counting_words(*logs: Path) -> float:
    """The CPU seconds in which scikit-learn counts the words of all observations and actions."""
    steps = [step for log in logs for episode in eelma.load(log) for step in episode.steps]
    texts = [text for step in steps for text in (step.observation, step.action) if text]
    start = time.process_time()
    TfidfVectorizer().fit_transform(texts)
    return time.process_time() - start


def parsing(folder: Path) -> float:
    """The CPU seconds in which orjson reads every JSON file."""
    start = time.process_time()
    for path in folder.rglob("*.json"):
        orjson.loads(path.read_bytes())
    return time.process_time() - start
