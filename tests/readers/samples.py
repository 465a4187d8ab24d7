"""One small run, written in every format.

The agent is told GOAL, looks, sees a locked door, unlocks it, sees a hall, and says that it is done.
Words in capitals stand where nothing may reach an observation or an action.
"""

import csv
import gzip
import json
import pickle
import zipfile
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

GOAL, SYSTEM, THOUGHT, GOLD = "GOAL get to the hall", "SYSTEM rules", "THOUGHT hmm", "GOLD answer"
SECRETS = ("GOAL", "SYSTEM", "THOUGHT", "GOLD", "CALLID", "BASE64")
DOOR, HALL, DONE = "a locked door", "a wide hall", "All done"
LOOK, UNLOCK = 'look {"at": "door", "far": 1}', 'unlock {"key": "brass"}'
CALLS = [("look", {"far": 1, "at": "door"}, DOOR), ("unlock", {"key": "brass"}, HALL)]
CHAT = [("(start)", LOOK), (DOOR, UNLOCK), (HALL, DONE)]
PLAIN = [("a porch", "look"), (DOOR, "unlock"), (HALL, None)]
AFTER = [("(start)", "look"), (DOOR, "unlock"), (HALL, None)]


@dataclass(frozen=True)
class Expected:
    pairs: list
    agent: str
    task: str | None = None
    reward: float | None = None
    goal: str | None = GOAL
    reasons: bool = True


SAMPLES = {}
BINARY = ("inspect_deflate", "browsergym", "parquet_table")
TEXT = []  # the names of all other samples


def sample(*args, **kwargs):
    """Register a function that writes a sample into a folder and returns the file that holds its steps."""

    def register(write):
        SAMPLES[write.__name__] = write, Expected(*args, **kwargs)
        TEXT.extend({write.__name__} - set(BINARY))
        return write

    return register


def pairs(episode):
    return [(step.observation, step.action) for step in episode.steps]


def save(path, value):
    """Text as it is, a list as JSON Lines if the name says so, and anything else as indented JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(value, str):
        lines = path.suffix == ".jsonl"
        value = "".join(json.dumps(v) + "\n" for v in value) if lines else json.dumps(value, indent=1)
    path.write_bytes(value.encode())
    return path


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def dialogue(*texts):
    """Messages of the user and the assistant in turn."""
    return [say("assistant" if n % 2 else "user", text) for n, text in enumerate(texts)]


def own_episode(*texts, **fields):
    """A record of the own format, from observations and actions in turn."""
    steps = [{"observation": o, "action": a} for o, a in zip(texts[::2], [*texts[1::2], None], strict=False)]
    return {**fields, "steps": steps}


def openai_call(name, arguments, id="CALLID"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def conversation(call, result, opening=None):
    """The run, from functions that give the messages of a call and of its result."""
    messages = [say("system", SYSTEM), say("user", GOAL)] if opening is None else list(opening)
    for name, arguments, output in CALLS:
        messages += [call(name, arguments), result(output)]
    return [*messages, say("assistant", DONE)]


def openai_messages():
    return conversation(
        lambda name, arguments: say("assistant", THOUGHT, tool_calls=[openai_call(name, arguments)]),
        lambda output: say("tool", output, tool_call_id="CALLID"),
    )


def anthropic_messages():
    thinking = {"type": "thinking", "thinking": THOUGHT, "signature": "BASE64"}
    return conversation(
        lambda name, arguments: say(
            "assistant", [thinking, {"type": "tool_use", "id": "CALLID", "name": name, "input": arguments}]
        ),
        lambda output: say(
            "user",
            [{"type": "tool_result", "tool_use_id": "CALLID", "content": [{"type": "text", "text": output}]}],
        ),
        [say("user", GOAL)],
    )


def model_calls(messages):
    """Each prompt with its reply."""
    return [(messages[:n], message) for n, message in enumerate(messages) if message["role"] == "assistant"]


def responses_items():
    items = []
    for name, arguments, output in CALLS:
        items += [
            {
                "type": "reasoning",
                "id": "rs",
                "summary": [{"type": "summary_text", "text": THOUGHT}],
                "encrypted_content": "BASE64",
            },
            {
                "type": "function_call",
                "id": "fc",
                "call_id": "CALLID",
                "name": name,
                "arguments": json.dumps(arguments),
            },
            {"type": "function_call_output", "call_id": "CALLID", "output": output},
        ]
    return [
        *items,
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]},
    ]


def plain_rows(**fields):
    return [
        {**fields, "step": t, "observation": seen, "action": action, "reasoning": action and THOUGHT}
        for t, (seen, action) in enumerate(PLAIN)
    ]


@sample(PLAIN, "m", "t", 1)
def own(folder):
    record = {"format": 1, "agent": "m", "task": "t", "goal": GOAL, "reward": 1, "steps": plain_rows()}
    return save(folder / "log.jsonl", [record])


@sample(PLAIN, "m", "t", 1)
def own_steps(folder):
    rows = plain_rows(agent="m", episode="e", task="t", goal=GOAL)
    rows[1]["reward"] = 1
    return save(folder / "log.jsonl", rows[::-1])


@sample(CHAT, "log")
def message_list(folder):
    return save(folder / "log.json", openai_messages())


@sample(CHAT, "log")
def message_lines(folder):
    return save(folder / "log.jsonl", openai_messages())


@sample(CHAT, "m", "t", 0.5)
def openai_chat(folder):
    return save(
        folder / "log.jsonl", [{"model": "m", "task_id": "t", "reward": 0.5, "messages": openai_messages()}]
    )


@sample(CHAT, "m", "env/3", 1)
def verifiers(folder):
    messages = openai_messages()
    for message in messages:
        message["tool_calls"] = [json.dumps(call) for call in message.get("tool_calls", [])]
    save(folder / "metadata.json", {"env_id": "env", "model": "m"})
    record = {
        "example_id": 3,
        "prompt": messages[:2],
        "completion": messages[2:],
        "reward": 1,
        "answer": GOLD,
    }
    return save(folder / "results.jsonl", [record])


@sample(CHAT, "m")
def openai_requests(folder):
    calls = model_calls(openai_messages())
    return save(
        folder / "log.jsonl",
        [
            {"request": {"model": "m", "messages": asked}, "response": {"choices": [{"message": reply}]}}
            for asked, reply in calls
        ],
    )


@sample(CHAT, "m")
def requests_without_responses(folder):
    calls = model_calls(openai_messages())
    return save(folder / "log.jsonl", [{"model": "m", "messages": [*asked, reply]} for asked, reply in calls])


@sample(CHAT, "m", reward=1)
def openai_responses(folder):
    response = {"object": "response", "model": "m", "output": [responses_items()[:3], responses_items()[3:]]}
    request = {"input": [say("developer", SYSTEM), say("user", GOAL)], "model": None}
    return save(
        folder / "log.jsonl", [{"responses_create_params": request, "response": response, "reward": 1}]
    )


@sample(CHAT, "m")
def responses_by_id(folder):
    items = responses_items()
    sides = [(GOAL, items[:2]), (items[2:3], items[3:5]), (items[5:6], items[6:])]
    records = [
        {
            "request": {
                "model": "m",
                "instructions": SYSTEM,
                "input": given,
                "previous_response_id": f"r{n - 1}" if n else None,
            },
            "response": {"id": f"r{n}", "object": "response", "output": output},
        }
        for n, (given, output) in enumerate(sides)
    ]
    return save(folder / "log.jsonl", records[::-1])


@sample(CHAT, "m")
def anthropic(folder):
    records = [
        {
            "request": {"body": {"model": "m", "system": SYSTEM, "messages": asked}},
            "response": {"body": reply | {"type": "message"}},
        }
        for asked, reply in model_calls(anthropic_messages())
    ]
    return save(folder / "log.json", records)


@sample(CHAT, "log")
def sharegpt(folder):
    messages = conversation(
        lambda name, arguments: say(
            "function_call", f"<think>{THOUGHT}</think>" + json.dumps({"name": name, "arguments": arguments})
        ),
        lambda output: say("observation", output),
    )
    names = {"user": "human", "assistant": "gpt"}
    turns = [{"from": names.get(m["role"], m["role"]), "value": m["content"]} for m in messages]
    return save(folder / "log.json", [{"conversations": turns}])


def tau_record(messages, task=7, **more):
    policy = say("system", f"# Retail agent policy\n{SYSTEM}")
    return {
        "task_id": task,
        "trial": 0,
        "reward": 1,
        "info": {"task": GOLD},
        "traj": [policy, *messages[1:]],
    } | more


@sample(CHAT, "tool-calling-m", "retail/7", 1)
def tau(folder):
    return save(
        folder / "tool-calling-m-0.0_range_0--1_user-sim-llm_0101.json", [tau_record(openai_messages())]
    )


@sample(CHAT, "react-m", "retail/7", 1)
def tau_react(folder):
    def written(name, arguments):
        return say(
            "assistant", f"Thought: {THOUGHT}\nAction:\n" + json.dumps({"name": name, "arguments": arguments})
        )

    messages = conversation(written, lambda output: say("user", f"API output: {output}"))
    messages[-1] = written("respond", {"content": DONE})
    return save(folder / "react-m-0.0_range_0--1_user-sim-llm_0101.json", [tau_record(messages)])


def tau2_results(*endings, **agent):
    messages = conversation(
        lambda name, arguments: say(
            "assistant",
            None,
            tool_calls=[{"id": "", "name": name, "arguments": arguments}],
            raw_data={"message": {"reasoning_content": THOUGHT}},
        ),
        lambda output: {
            "role": "tool",
            "tool_messages": [say("tool", output, id="", requestor="assistant", error=False)],
        },
        [say("assistant", "Hi! How can I help you today?"), say("user", GOAL)],
    )
    messages[4:4] = [
        say("user", None, tool_calls=[{"id": "u", "name": "peek", "arguments": {}, "requestor": "user"}]),
        say("tool", GOLD, id="u", requestor="user"),
    ]
    info = {
        "agent_info": {"llm": "m", "implementation": "llm_agent"} | agent,
        "user_info": {"llm": "sim"},
        "environment_info": {"domain_name": "telecom"},
    }
    runs = [
        {
            "id": f"s{n}",
            "task_id": str(n),
            "termination_reason": ending,
            "reward_info": {"reward": 1},
            "messages": messages,
        }
        for n, ending in enumerate(endings)
    ]
    return {"info": info, "tasks": [GOLD], "simulations": runs}


@sample(CHAT, "m", "telecom/0", 1)
def tau2(folder):
    return save(folder / "log.json", tau2_results("user_stop"))


@sample(CHAT, "m", "telecom/0", 1)
def tau2_folder(folder):
    results = tau2_results("user_stop")
    run = results.pop("simulations")[0]
    save(folder / "results.json", results | {"simulation_index": [{"id": "s0"}]})
    return save(folder / "simulations/s0.json", run)


@sample(CHAT, "m", "bank/user_task_1", 1)
def agentdojo(folder):
    messages = conversation(
        lambda name, arguments: say(
            "assistant",
            [{"type": "thinking", "content": THOUGHT}],
            tool_calls=[{"function": name, "args": arguments}],
        ),
        lambda output: say("tool", [{"type": "text", "content": output}], tool_call_id=None, error=None),
    )
    record = {"suite_name": "bank", "pipeline_name": "local", "user_task_id": "user_task_1", "utility": True}
    return save(folder / "m/bank/user_task_1/none/none.json", record | {"messages": messages})


def inspect_log():
    messages = conversation(
        lambda name, arguments: say(
            "assistant",
            [{"type": "reasoning", "reasoning": "BASE64", "redacted": True, "summary": THOUGHT}],
            tool_calls=[{"id": "CALLID", "function": name, "arguments": arguments}],
        ),
        lambda output: say("tool", "attachment://a" if output == HALL else output, tool_call_id="CALLID"),
    )
    run = {
        "id": 5,
        "epoch": 1,
        "target": GOLD,
        "messages": messages,
        "attachments": {"a": HALL},
        "scores": {"s": {"value": "P"}},
    }
    return {"version": 2, "status": "success", "eval": {"task": "maze", "model": "m"}, "samples": [run]}


@sample(CHAT, "m", "maze/5", 0.5)
def inspect_json(folder):
    return save(folder / "log.json", inspect_log())


@sample(CHAT, "m", "maze/5", 0.5)
def inspect_deflate(folder):
    log = inspect_log()
    with zipfile.ZipFile(folder / "log.eval", "w") as archive:
        for name, value in (("samples/5_epoch_1.json", log.pop("samples")[0]), ("header.json", log)):
            archive.writestr(zipfile.ZipInfo(name), json.dumps(value), zipfile.ZIP_DEFLATED)
    return folder / "log.eval"


def atif_document(steps=None, name="a", **more):
    if steps is None:
        steps = [{"source": "system", "message": SYSTEM}, {"source": "user", "message": GOAL}]
        for tool, arguments, output in CALLS:
            call = {"tool_call_id": "CALLID", "function_name": tool, "arguments": arguments}
            results = [{"source_call_id": "CALLID", "content": output}]
            steps.append(
                {
                    "source": "agent",
                    "message": THOUGHT,
                    "tool_calls": [call],
                    "observation": {"results": results},
                }
            )
        steps.append({"source": "agent", "message": [{"type": "text", "text": DONE}]})
    return {"schema_version": "ATIF-v1.7", "agent": {"name": name, "model_name": "m"}, "steps": steps} | more


@sample(CHAT, "a (m)", "t", 1)
def atif(folder):
    steps = atif_document()["steps"]
    copied = [step | {"is_copied_context": True} for step in steps[:3]]
    save(
        folder / "x/result.json",
        {"task_name": "t", "trial_name": "x", "verifier_result": {"rewards": {"reward": 1}}},
    )
    save(folder / "x/agent/native.json", openai_messages())
    save(folder / "x/agent/trajectory.cont-1.json", atif_document(copied + steps[3:]))
    first = atif_document(steps[:3], continued_trajectory_ref="trajectory.cont-1.json")
    return save(folder / "x/agent/trajectory.json", first)


@sample(AFTER, "m", "bug-1")
def swe_agent(folder):
    steps = [
        {"action": f"{name}\n", "observation": output, "thought": THOUGHT, "response": THOUGHT}
        for name, _, output in CALLS
    ]
    history = [say("system", SYSTEM), say("user", GOLD, is_demo=True), say("user", GOAL)]
    record = {"trajectory": steps, "history": history, "info": {"submission": GOLD}}
    config = json.dumps({"agent": {"model": {"name": "m"}}})
    return save(folder / "bug-1/bug-1.traj", record | {"attempts": [record, record], "replay_config": config})


@sample(AFTER, "m", "bug-1")
def mini_swe_agent(folder):
    messages = conversation(
        lambda name, _: say("assistant", f"{THOUGHT}\n\n```mswea_bash_command\n{name}\n```"),
        lambda output: say("user", output),
    )
    info = {"config": {"model": {"model_name": "m"}}, "exit_status": "Submitted"}
    record = {
        "trajectory_format": "mini-swe-agent-1.1",
        "info": info,
        "messages": [*messages[:-1], say("exit", GOLD)],
    }
    return save(folder / "bug-1.traj.json", record)


def render(*steps, task=4):
    """A WebArena page, from each step's tree and parsed action."""
    html = "<!DOCTYPE html>\n<html>\n<body>\n"
    html += f"<pre>sites: ['shop']\ntask_id: {task}\nintent: {GOAL}\neval: {GOLD}\n</pre>\n"
    previous = "None"
    for tree, action in steps:
        html += (
            "<h2>New Page</h2>\n<h3 class='url'><a href=/x>URL: /x</a></h3>\n"
            f"<div class='state_obv'><pre>{tree}</pre><div>\n<img src='data:image/png;base64,BASE64'/>\n"
            f"<div class='prev_action' style=''>{previous}</div>\n<div class='predict_action'>"
            f"<div class='raw_parsed_prediction' style=''><pre>{THOUGHT}</pre></div>"
            "<div class='action_object' style=''><pre>{'id': 'CALLID'}</pre></div>"
            f"<div class='parsed_action' style=''><pre>{action}</pre></div></div>\n"
        )
        previous = action
    return html + "</body>\n</html>\n"


@sample(
    [
        ("URL: /x\n[1] <b>porch</pre>", "click [1]"),
        (f"URL: /x\n{DOOR}", "go_back"),
        (f"URL: /x\n{HALL}", None),
    ],
    "m",
    "shop/4",
    1,
)
def webarena(folder):
    save(folder / "config.json", {"model": "m"})
    save(
        folder / "merge_log.txt",
        "x - [Result] (FAIL) c/4.json\nx - [Result] (PASS) /tmp/a/4.json\nx - [Result] (FAIL) c/44.json\n",
    )
    steps = [
        ("[1] <b>porch</pre>", "click [1] where [1] is porch"),
        (DOOR, "go_back"),
        (HALL, "stop [Early stop: Reach max steps 2]"),
    ]
    return save(folder / "render_4.html", render(*steps))


@sample([(f"URL: /x\n{seen}", action) for seen, action in PLAIN], "m", "miniwob.door", 1)
def browsergym(folder, protocol=4, **agent):
    run = folder / "2025_m_on_miniwob.door_3"
    save(run / "summary_info.json", {"cum_reward": 1, "err_msg": None})
    world = SimpleNamespace(task_name="miniwob.door", task_seed=np.int64(3))
    arguments = SimpleNamespace(agent_args=SimpleNamespace(agent_name="m", **agent), env_args=world)
    (run / "exp_args.pkl").write_bytes(pickle.dumps(arguments, protocol))
    for t, (seen, action) in enumerate(PLAIN):
        obs = {
            "axtree_txt": seen,
            "url": "/x",
            "goal": GOAL,
            "last_action": "CALLID",
            "last_action_error": "",
            "elapsed_time": np.zeros(1),
        }
        info = SimpleNamespace(
            step=t,
            obs=obs,
            action=action,
            reward=np.float64(t == 2),
            agent_info={"think": action and THOUGHT},
        )
        (run / f"step_{t}.pkl.gz").write_bytes(gzip.compress(pickle.dumps(info, protocol), mtime=0))
    return run / "exp_args.pkl"


def genai_attributes(asked, reply):
    def message(m):
        if m["role"] == "tool":
            return {
                "role": "tool",
                "parts": [{"type": "tool_call_response", "id": "CALLID", "response": m["content"]}],
            }
        calls = [{"type": "tool_call", "id": "CALLID"} | call["function"] for call in m.get("tool_calls", [])]
        return {
            "role": m["role"],
            "parts": [{"type": "reasoning" if calls else "text", "content": m["content"]}, *calls],
        }

    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "m",
        "gen_ai.input.messages": json.dumps([message(m) for m in asked]),
        "gen_ai.output.messages": json.dumps([message(reply)]),
    }


def indexed_attributes(asked, reply, openinference=True):
    attributes = (
        {"openinference.span.kind": "LLM", "llm.model_name": "m"}
        if openinference
        else {"gen_ai.request.model": "m"}
    )
    sides = (
        ("llm.input_messages.{}.message", "llm.output_messages.{}.message")
        if openinference
        else ("gen_ai.prompt.{}", "gen_ai.completion.{}")
    )
    for side, messages in zip(sides, (asked, [reply]), strict=True):
        for n, message in enumerate(messages):
            attributes |= {f"{side.format(n)}.{key}": message[key] for key in ("role", "content")}
            for call in message.get("tool_calls", []):
                prefix = f"{side.format(n)}.tool_calls.0" + ".tool_call.function" * openinference
                attributes |= {f"{prefix}.{key}": value for key, value in call["function"].items()}
    return attributes


def flat_span(n, attributes, parent=None, trace="ab", **more):
    return {
        "trace_id": trace,
        "span_id": f"e{n}",
        "parent_span_id": parent and f"e{parent}",
        "start_time": n,
        "name": "span",
        "attributes": attributes,
    } | more


def otlp_spans():
    return [
        {
            "traceId": "AB" if n else "ab",
            "spanId": f"e{n}",
            "startTimeUnixNano": str(9 + n),
            "attributes": [
                {"key": k, "value": {"stringValue": v}} for k, v in genai_attributes(*call).items()
            ],
        }
        for n, call in enumerate(model_calls(openai_messages()))
    ][::-1]


@sample(CHAT, "m")
def otlp(folder):
    return save(
        folder / "log.jsonl",
        [{"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]} for span in otlp_spans()],
    )


@sample(CHAT, "m")
def tempo(folder):
    return save(
        folder / "log.json", {"batches": [{"instrumentationLibrarySpans": [{"spans": otlp_spans()}]}]}
    )


@sample(CHAT, "m")
def jaeger(folder):
    spans = [
        {
            "traceID": "ab",
            "spanID": f"e{n}",
            "startTime": n,
            "tags": [
                {"key": k, "type": "string", "value": v}
                for k, v in indexed_attributes(*call, openinference=False).items()
            ],
        }
        for n, call in enumerate(model_calls(openai_messages()))
    ]
    return save(folder / "log.json", {"data": [{"traceID": "ab", "spans": spans}]})


@sample(CHAT, "m")
def openinference(folder):
    calls = enumerate(model_calls(openai_messages()))
    return save(folder / "log.json", [flat_span(n, indexed_attributes(*call)) for n, call in calls])


def table_rows():
    rows = plain_rows(agent="m", episode="e", task="t", goal=GOAL, gold=GOLD, reward=0.0)
    rows[1]["reward"] = 0.5
    return rows


def write_table(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n", **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


@sample(PLAIN, "m", "t", 0.5)
def csv_table(folder):
    return write_table(folder / "log.csv", table_rows())


@sample(PLAIN, "m", "t", 0.5)
def tsv_table(folder):
    return write_table(folder / "log.tsv", table_rows(), delimiter="\t")


@sample(PLAIN, "m", "t", 0.5)
def parquet_table(folder):
    import pyarrow
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(table_rows()), folder / "log.parquet")
    return folder / "log.parquet"
