"""Conversations that were flattened to one text, as a chat template does, back to messages."""

import re
from collections.abc import Iterator

from eelma.lazy import regex

Message = dict[str, str]

_ROLE = "system|developer|user|assistant|tool|ipython"
_SPECIAL = regex(
    rf"<\|im_start\|>({_ROLE})\n|<\|start_header_id\|>({_ROLE})<\|end_header_id\|>|<start_of_turn>(user|model)\n"
)
_ENDS = regex(r"<\|(?:im_end|eot_id|eom_id|endoftext|begin_of_text)\|>|<end_of_turn>|<bos>")
_LABELLED = regex(rf"^({_ROLE}|human|ai): ", re.MULTILINE | re.IGNORECASE)
# Decoding usually strips the special tokens. ChatML then leaves the role on a line of its own, and Llama 3
# leaves it right after the text before it.
_BARE = regex(rf"(?:^|(?<=>))({_ROLE})(?:\n|\Z)", re.MULTILINE)
_JOINED = regex(rf"(?<! )({_ROLE})\n\n")
_RESULT_TAGS = ("tool_response", "information", "observation", "interpreter")


def has_special_tokens(text: str) -> bool:
    return _SPECIAL.search(text, 0, 100) is not None


def prompt_messages(text: str) -> list[Message]:
    """The messages of a prompt. One that does not open with a role is a single message of the user."""
    marks = _marks(text)
    return list(_by_role(text, marks, "user")) if marks else [{"role": "user", "content": text}]


def reply_messages(text: str, prompt: str = "") -> list[Message]:
    """The replies and the results in what a model and its tools added to a prompt.

    Results are cut out first, since they may hold any text, such as a line that says "user".
    """
    marks = _marks(prompt) or _marks(text) or _BARE
    tag = next((tag for tag in _RESULT_TAGS if f"</{tag}>" in text), _RESULT_TAGS[0])
    first, *rest = text.split(f"<{tag}>")
    messages: list[Message] = []
    for n, piece in enumerate(rest, 1):
        result, closed, after = piece.partition(f"</{tag}>")
        if closed:
            messages += [*_by_role(first, marks, "assistant"), {"role": "tool", "content": result.strip()}]
            first = after
        elif n < len(rest) or tag != "tool_response":  # or else the length limit cut the result
            first += f"<{tag}>{piece}"
    return [*messages, *_by_role(first, marks, "assistant")]


def _marks(text: str) -> re.Pattern[str] | None:
    if has_special_tokens(text):
        return _SPECIAL
    return next((marks for marks in (_JOINED, _BARE, _LABELLED) if marks.match(text)), None)


def _by_role(text: str, marks: re.Pattern[str], role: str) -> Iterator[Message]:
    start = 0
    for found in [*marks.finditer(text), None]:
        following = found[found.lastindex or 0].lower() if found else None
        if marks is _BARE and start and role != "system" and following in (role, "system", "developer"):
            continue  # roles take turns, so this line is text
        if content := _ENDS.sub("", text[start : found.start() if found else None]).strip():
            yield {"role": role, "content": content}
        if found and following:
            start, role = found.end(), following
