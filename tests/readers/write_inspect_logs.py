"""Run real Inspect evaluations with a scripted model, into the folder that is the first argument.

This is a process of its own because importing inspect_ai teaches Python's zipfile Zstandard.
"""

import sys

from inspect_ai import Task, eval, eval_retry, task
from inspect_ai.dataset import Sample
from inspect_ai.log._recorders.chunked.convert import convert_eval_logs_to_chunked
from inspect_ai.model import (
    ChatMessageTool,
    GenerateConfig,
    ModelAPI,
    ModelOutput,
    ModelUsage,
    get_model,
    modelapi,
)
from inspect_ai.scorer import includes, match
from inspect_ai.solver import generate, solver, system_message, use_tools
from inspect_ai.tool import ToolError, tool

crashes = []


@modelapi("scripted")
class Scripted(ModelAPI):
    def __init__(self, model_name, **_):
        super().__init__(model_name)

    async def generate(self, input, tools, tool_choice, config):
        if crashes and crashes[0] in input[1].text:
            raise RuntimeError(crashes.pop())
        results = sum(isinstance(message, ChatMessageTool) for message in input)
        if results < 2:
            output = ModelOutput.for_tool_call(
                "m", "enter", {"room": ("vault", "hall")[results]}, content="why"
            )
        else:
            output = ModelOutput.from_content("m", "gold is here")
        output.usage = ModelUsage()
        return output


@tool
def enter():
    async def execute(room: str):
        """Enter a room.

        Args:
            room: Its name.
        """
        if room == "vault":
            raise ToolError("locked")
        return "a long hall " * 20

    return execute


@solver
def private():
    async def solve(state, generate):
        await get_model().generate_loop(list(state.messages), tools=[enter()])
        return state

    return solve


@task
def rooms(hidden=False):
    steps = [private()] if hidden else [use_tools(enter()), generate()]
    samples = [Sample("Find gold", target="gold", id=1), Sample("Find silver", target="silver", id="two")]
    return Task(samples, solver=[system_message("rules"), *steps], scorer=[includes(), match()], epochs=2)


def run(name, hidden=False, **options):
    return eval(
        rooms(hidden),
        model="scripted/m",
        log_dir=f"{sys.argv[1]}/{name}",
        display="none",
        max_samples=1,
        **options,
    )


def run_arm(rules="rules", **config):
    arm = Task(
        rooms().dataset,
        solver=[system_message(rules), use_tools(enter()), generate()],
        scorer=[includes(), match()],
        config=GenerateConfig(**config),
        epochs=2,
    )
    eval(arm, model="scripted/m", log_dir=f"{sys.argv[1]}/arms", display="none")


if __name__ == "__main__":
    convert_eval_logs_to_chunked(run("eval")[0].location, f"{sys.argv[1]}/chunked")
    run("json", log_format="json")
    run("events", hidden=True)
    run_arm()
    run_arm(temperature=0.5)
    run_arm("other rules " * 20)
    crashes.append("silver")
    eval_retry(run("retried"), log_dir=f"{sys.argv[1]}/retried", display="none")
