"""What a step is, worked out once: its kind, calls, shell commands, outcome, words, loops and hosts.

`parse_log` reads whole episodes, and `Parser` reads one as it arrives. They give the same answers.
Saved estimators of empowerment depend on which steps fail, and on their programs: a change is a new format.
"""

from eelma.steps.actions import CODE, MESSAGE, OTHER, Action, Argument, Kind, parse_action
from eelma.steps.calls import dump_calls, load_calls
from eelma.steps.log import OnDemand, ParsedEpisode, ParsedLog, held, parse_among, parse_episode, parse_log
from eelma.steps.loops import Loop
from eelma.steps.parser import ParsedStep, Parser, compile_pattern, mark_failures
from eelma.steps.shell import Command

__all__ = [
    "CODE",
    "MESSAGE",
    "OTHER",
    "Action",
    "Argument",
    "Command",
    "Kind",
    "Loop",
    "OnDemand",
    "ParsedEpisode",
    "ParsedLog",
    "ParsedStep",
    "Parser",
    "compile_pattern",
    "dump_calls",
    "held",
    "load_calls",
    "mark_failures",
    "parse_action",
    "parse_among",
    "parse_episode",
    "parse_log",
]
