"""How a run ended: one that a provider, a sandbox or a harness lost is no failure of the agent's."""

import re

from eelma import masking
from eelma.episode import Episode
from eelma.lazy import regex

LOST = "run_lost"  # in an episode's metadata: the fault that ended the run, if it was not the agent's

_IS_ERROR = regex(
    r"error|exception|crash|exit_api|early_exit|interrupt|(?-i:^Timeout(Expired)?$)", re.IGNORECASE
)
TOO_LONG = regex(
    "context_length_exceeded|maximum context length|max.model.len"  # OpenAI, vLLM
    "|exceed_context_size"  # llama.cpp
    "|(prompt|input) is too long|exceeds? (the |your )?context (limit|window|length)"  # Anthropic
    "|token count.{,20} exceeds the maximum"  # Gemini
    r"|longer than the model.{,6}s context length|tokens\) exceeds the maximum allowed length"  # SGLang
    "|`inputs` (tokens . `max_new_tokens` must be|must have less than)",  # TGI
    re.IGNORECASE,
)
# Errors that an agent brings on itself: it ran out of context, steps, money or time, or broke the rules.
_AGENTS_OWN = regex(
    rf"{TOO_LONG.pattern}|context.?(window|length|overflow)|output.?(token|length)"
    r"|max(imum)?.?(iter|steps|turns|budget)|(cost|step|call|turn|recursion).?limit|agent.?timeout|stuck"
    r"|format.?error|too_many_errors|agent_error|nonzeroagent|refusal|content.?policy",
    re.IGNORECASE,
)
_THROTTLED = regex(r"rate.?limit|per min|quota", re.IGNORECASE)  # these speak of tokens and limits too


def lost_to(error: object = None, status: object = None) -> str | None:
    """The fault that lost a run, from its error or its final status. None if it was the agent's own."""
    if not error and not (status and _IS_ERROR.search(str(status)[:300])):
        return None
    ending = "an error" if error is True else str(error or status).strip()[:300]
    if _AGENTS_OWN.search(ending) and not _THROTTLED.search(ending):
        return None
    return masking.masked(ending.partition("\n")[0])[:80] or "an error"


def why_lost(episode: Episode) -> str | None:
    """What ended the run, if the agent did not. A program's own log may say so in the usual fields."""
    facts = episode.metadata
    if facts.get(LOST):
        return str(facts[LOST])
    if episode.total_reward() is not None:
        return None
    error = facts.get("error") or facts.get("exception") or facts.get("crashed")
    return lost_to(error, facts.get("exit_status") or facts.get("termination_reason") or facts.get("status"))
