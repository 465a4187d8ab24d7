"""Words as a saved estimator keeps them: it can tell whether it has seen one, but cannot list them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache


def hashed(word: str) -> bytes:
    return hashlib.blake2b(word.encode(errors="surrogatepass"), digest_size=8).digest()


@lru_cache(maxsize=1 << 16)
def digest(word: str) -> str:
    return hashed(word).hex()


def fingerprint(value: object) -> int:
    """A signed 64-bit number, by which a saved estimator knows an episode or a task again."""
    return int.from_bytes(hashed(repr(value)), "little", signed=True)


def digest_of(texts: Iterable[str]) -> int:
    """A signed 64-bit number that stands for these texts, and is the same in every process."""
    joined = "".join([f"{len(text)}:{text}" for text in texts])
    hashed = hashlib.blake2b(joined.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(hashed, "little", signed=True)


def alias(agent: str) -> str:
    """What is saved in place of an agent's name that holds a secret."""
    return f"[masked] {digest(agent)}"


@dataclass(frozen=True)
class Digests:
    digests: frozenset[str]

    def __contains__(self, word: str) -> bool:
        return digest(word) in self.digests

    def __len__(self) -> int:
        return len(self.digests)


Words = frozenset[str] | Digests


def digests(words: Words) -> list[str]:
    return sorted(words.digests if isinstance(words, Digests) else map(digest, words))
