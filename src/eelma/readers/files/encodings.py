"""Text in any usual encoding to UTF-8."""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from eelma.readers.files.streams import HEAD, Cut

# The code pages in which Windows and spreadsheets save text.
_CODE_PAGES = [*(f"cp{n}" for n in (*range(1250, 1257), 874, 932, 949, 950)), "gb18030", "koi8_r"]
_MARGIN = 0.03  # of confidence. A few accents fit most code pages, and Windows-1252 is the commonest by far
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\x81\x83\x8d\x8f\x90\x9d]")
_PASSAGE_END = re.compile(rb'\n|":')  # of a line, or of a key in JSON that is all on one line


def as_utf8(content: Iterator[bytes], code_page: Callable[[], str | None]) -> Iterator[bytes]:
    """The content without a byte-order mark. `code_page` is asked only once a chunk is not UTF-8."""
    head = next(content, b"")
    # Log rotation can leave NULs at the start of a file, which are no UTF-32.
    encoding: str | None = "utf-8" if head.startswith(bytes(4)) else json.detect_encoding(head)
    if encoding in ("utf-8", "utf-8-sig"):
        content, encoding = chain([head.removeprefix(codecs.BOM_UTF8)], content), None
        check = codecs.getincrementaldecoder("utf-8")()
        for head in content:
            try:
                if not head.isascii():
                    check.decode(head)
            except UnicodeDecodeError:
                encoding = None if b"\0" in head else code_page()  # with a NUL it is no text
                break
            yield head
        else:
            return
    content = chain([head], content)
    yield from map(str.encode, codecs.iterdecode(content, encoding, "replace")) if encoding else content


def code_page_of(content: Iterable[bytes]) -> str | None:
    """The encoding of text that is not all UTF-8.

    None for what is plainly Windows-1252, or UTF-8 with stray bytes: `values.decode` reads any mix of them.
    charset-normalizer does not fit here, as it takes a third of short Western files for other code pages.
    """
    import chardet

    passages: dict[bytes, bool] = {}  # whether each is UTF-8
    with suppress(Cut):
        for chunk in (chunk for chunk in content if not chunk.isascii()):
            found = (passage for passage in _PASSAGE_END.split(chunk) if not passage.isascii())
            passages |= {passage: passage.decode(errors="ignore").encode() == passage for passage in found}
            if sum(map(len, passages)) > HEAD:
                break
    if 4 * sum(passages.values()) >= len(passages):
        return None
    sample = b"\n".join(passages)[:HEAD]
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_CODE_PAGES)
    western = max((each["confidence"] for each in guesses if each["encoding"] == "Windows-1252"), default=0)
    if guesses[0]["confidence"] > western + _MARGIN:
        return guesses[0]["encoding"]
    doubtful = any(_NOT_WESTERN.search(passage) for passage, is_utf8 in passages.items() if not is_utf8)
    return "Windows-1252" if doubtful else None
