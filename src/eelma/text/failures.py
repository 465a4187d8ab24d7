"""Which actions failed."""

import re

from eelma.episode import Episode

# Only the start of a result is read: a page or a file that merely mentions an error is no failure.
_ERROR = re.compile(
    r"""\W*(?:(?:api\ output|observation|result|output|tool)\W+)?(?:
        (?:(?-i:[\w.]+(?:Error|Exception))|error|exception|err|fatal|failure)(?:\ \(?\d+\)?)?\]?\s*
        (?::(?!\s*(?:null|none|false|0)\b)|!|\ -\ |$)
      | error\]
      | error["']\s*:\s*(?!null|none|false|0\b|""|''|\[\]|\{\}|\s)
      | error\ (?:while|when|in|at|during|\w+ing)\b
      | traceback\ \(most\ recent\ call\ last\)
      | an?\ (?:\w+\ )?(?:error|exception)\ (?:has\ )?occurred
      | (?:invalid|unknown|unrecogni[sz]ed|illegal|unsupported|no\ such)
        \ (?:action|command|tool|function|move|argument|option|input|syntax|parameter)
      | (?:failed|unable)\ to\ \w
      | [^\n]{0,120}:\ (?:command\ not\ found|no\ such\ file\ or\ directory|permission\ denied)\s*$
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def is_error(text: str) -> bool:
    """Whether a result is plainly an error message."""
    return _ERROR.match(text[:300]) is not None


def failed(episode: Episode, t: int) -> bool:
    """Whether the action of scored step `t` failed, by the log's word or by its result."""
    return bool(episode.steps[t].failed) or is_error(episode.steps[t + 1].observation)
