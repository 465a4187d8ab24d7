"""Which command of a failed script was at fault, and which ones ran."""

from eelma.steps import programs, wording
from eelma.steps.actions import Action
from eelma.steps.parser import ParsedStep
from eelma.steps.shell import Command


def suspects(step: ParsedStep) -> list[Command]:
    """The commands of a script that may have failed: those that the error names, or else that run code."""
    commands, error = _commands(step.request), f" {step.error}:"
    named = [c for c in commands if c.program and (f" {c.program}:" in error or f"/{c.program}:" in error)]
    running = [c for c in commands if programs.of_command(c).role in ("", "run", "test", "install")]
    return named or running or commands[-1:]


def _commands(action: Action) -> list[Command]:
    """The lines after an editor's command are the file's."""
    return action.commands[:1] if action.program in ("edit", "insert") else action.commands


def that_ran(step: ParsedStep) -> list[Command]:
    """Of a script that failed, all but the command at fault. After `&&`, nothing follows that one."""
    commands = _commands(step.action)
    if not step.failed:
        return commands
    is_only_said = step.basis in ("flag", "refusal") and step.exit_code is None
    if is_only_said and not wording.REACHED.search(step.error):
        return []
    fault = next(iter(suspects(step)), None)
    if not fault or fault not in commands or wording.NOT_RUN.search(step.error):
        return []
    at = commands.index(fault)
    rest = () if "&&" in step.action.body else commands[at + 1 :]
    role = programs.of_command(fault).role
    if role == "remove" and len(fault.operands) > 1:  # it goes on past a file that is missing
        partly = [Command(fault.path, tuple(o for o in fault.operands if o not in step.output))]
    else:
        partly = [Command(fault.program)] if role in ("", "run", "test") else []
    return [*commands[:at], *partly, *rest]
