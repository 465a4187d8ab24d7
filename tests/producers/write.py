"""`python write.py PRODUCER FOLDER` has a real library run the scripted model and save the run.

This runs in the producers' environment, which has no eelma. Nothing here leaves the machine.
"""

import json
import os
import sys
from importlib import import_module
from pathlib import Path

from scripted import GOAL, JAMMED, MODEL, SYSTEM, TOOLS, converse, save, serve


def _tracing():
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter


def _otlp(exporter):
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

    return MessageToDict(encode_spans(exporter.get_finished_spans()))


def _openai(url):
    from openai import OpenAI

    return OpenAI(base_url=url, api_key="none")


def _langchain_agent(url):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    model = ChatOpenAI(model=MODEL, base_url=url, api_key="none")
    return create_agent(model, list(TOOLS.values()), system_prompt=SYSTEM, checkpointer=InMemorySaver())


def langchain(folder, url):
    from langchain_core.load import dumpd
    from langchain_core.messages import messages_to_dict

    agent, config = _langchain_agent(url), {"configurable": {"thread_id": "thread"}}
    messages = agent.invoke({"messages": [("user", GOAL)]}, config)["messages"]
    save(folder / "dumpd.json", dumpd(messages))
    save(folder / "to_dict.json", messages_to_dict(messages))
    save(folder / "model_dump.jsonl", [message.model_dump() for message in messages])
    blocks = [message.model_dump() | {"content": message.content_blocks} for message in messages]
    save(folder / "content_blocks.json", blocks)
    save(folder / "state.json", dumpd(agent.get_state(config)._asdict()))
    save(folder / "history.json", [dumpd(state._asdict()) for state in agent.get_state_history(config)])


def langsmith(folder, url):
    from langchain_core.tracers import LangChainTracer
    from langsmith import Client, traceable, tracing_context
    from langsmith._internal._serde import dumps_json
    from langsmith.wrappers import wrap_openai

    runs = {}

    class Recorder(Client):
        """Keeps what the client would send to the service."""

        def create_run(self, **run):
            self.update_run(run["id"], **run)

        def update_run(self, run_id, **run):
            fields = {key: value for key, value in run.items() if value is not None and "api_" not in key}
            runs.setdefault(str(run_id), {}).update(json.loads(dumps_json(fields)))

    client = Recorder(api_url=url, api_key="none", auto_batch_tracing=False, info={"version": "0"})
    config = {"configurable": {"thread_id": "thread"}, "callbacks": [LangChainTracer(client=client)]}
    _langchain_agent(url).invoke({"messages": [("user", GOAL)]}, config)
    save(folder / "langchain.jsonl", list(runs.values()))
    runs.clear()
    create = wrap_openai(_openai(url)).chat.completions.create
    with tracing_context(enabled=True, client=client):
        traceable(lambda: converse(lambda messages: create(model=MODEL, messages=messages)))()
    save(folder / "wrapped.json", list(runs.values()))


def langfuse(folder, url):
    from langfuse import Langfuse
    from langfuse.langchain import CallbackHandler
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    exporter = InMemorySpanExporter()
    client = Langfuse(public_key="none", secret_key="none", base_url=url, span_exporter=exporter)
    config = {"configurable": {"thread_id": "thread"}, "callbacks": [CallbackHandler()]}
    _langchain_agent(url).invoke({"messages": [("user", GOAL)]}, config)
    client.flush()
    save(folder / "spans.json", _otlp(exporter))


def pydantic_ai(folder, url):
    from pydantic_ai import Agent, ModelRetry
    from pydantic_ai.models.instrumented import InstrumentationSettings
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    def unlock(key: str) -> str:
        raise ModelRetry(JAMMED)

    provider, exporter = _tracing()
    Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url, api_key="none"))
    tools = (TOOLS | {"unlock": unlock}).values()
    result = Agent(model, name=MODEL, system_prompt=SYSTEM, tools=list(tools)).run_sync(GOAL)
    (folder / "messages.json").write_bytes(result.all_messages_json())
    save(folder / "spans.json", _otlp(exporter))


def litellm(folder, url):
    import time

    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    import litellm
    from litellm.integrations.custom_logger import CustomLogger

    logged = []

    class Keeper(CustomLogger):
        def log_success_event(self, kwargs, response_obj, start_time, end_time):
            logged.append(kwargs["standard_logging_object"])

    def run(name):
        logged.clear()
        converse(lambda messages: litellm.completion(f"openai/{MODEL}", messages, api_base=url, api_key="x"))
        while len(logged) < 4:  # it logs from another thread
            time.sleep(0.01)
        save(folder / name, logged)

    litellm.callbacks = [Keeper()]
    run("payloads.jsonl")
    litellm.turn_off_message_logging = True
    run("hidden.jsonl")


def datasets(folder, url):
    from datasets import Dataset, Features, Json, List

    create = _openai(url).chat.completions.create
    messages = converse(lambda messages: create(model=MODEL, messages=messages))
    for call in (call for message in messages for call in message.get("tool_calls", [])):
        call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    rows = [{"messages": messages}]
    Dataset.from_list(rows).to_parquet(folder / "structs.parquet")
    Dataset.from_list(rows).to_json(folder / "structs.jsonl")
    Dataset.from_list(rows, Features(messages=List(Json()))).to_parquet(folder / "json_items.parquet")
    Dataset.from_list([{"messages": json.dumps(messages)}]).to_parquet(folder / "json_column.parquet")


def gemini(folder, url):
    from google import genai

    client = genai.Client(api_key="none", http_options={"base_url": url})
    chat = client.chats.create(model=MODEL, config={"tools": list(TOOLS.values())})
    chat.send_message(GOAL)
    save(folder / "history.json", [content.model_dump(mode="json") for content in chat.get_history()])


def ollama(folder, url):
    from ollama import Client, Message

    messages, log = [Message(role="user", content=GOAL)], []
    while messages[-1].role != "assistant":
        response = Client(url).chat(MODEL, messages)
        request = {"model": MODEL, "messages": [message.model_dump() for message in messages]}
        log.append({"request": request, "response": response.model_dump()})
        messages.append(response.message)
        for call in (call.function for call in response.message.tool_calls or []):
            messages.append(
                Message(role="tool", tool_name=call.name, content=TOOLS[call.name](**call.arguments))
            )
    save(folder / "requests.jsonl", log)


def bedrock(folder, url):
    import boto3

    keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none"}
    client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=url, **keys)
    messages, log = [{"role": "user", "content": [{"text": GOAL}, {"cachePoint": {"type": "default"}}]}], []
    while messages[-1]["content"]:
        request = {"modelId": MODEL, "system": [{"text": SYSTEM}], "messages": list(messages)}
        log.append({"request": request, "response": client.converse(**request)})
        reply = log[-1]["response"]["output"]["message"]
        results = [
            {"toolUseId": call["toolUseId"], "content": [{"text": TOOLS[call["name"]](**call["input"])}]}
            for part in reply["content"]
            if (call := part.get("toolUse"))
        ]
        messages += [reply, {"role": "user", "content": [{"toolResult": result} for result in results]}]
    save(folder / "requests.jsonl", log)


def opentelemetry(folder, url, package="genai.openai"):
    """What is recorded depends on the environment variables, which the test sets."""
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.exporter.otlp.proto.common._log_encoder import encode_logs
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor

    (provider, spans), logger, logs = _tracing(), LoggerProvider(), InMemoryLogRecordExporter()
    logger.add_log_record_processor(SimpleLogRecordProcessor(logs))
    instrumentor = import_module(f"opentelemetry.instrumentation.{package}").OpenAIInstrumentor()
    instrumentor.instrument(tracer_provider=provider, logger_provider=logger)
    _traced_run(provider, url)
    save(folder / "spans.json", _otlp(spans))
    if logs.get_finished_logs():
        save(folder / "logs.json", MessageToDict(encode_logs(logs.get_finished_logs())))


def older_opentelemetry(folder, url):
    opentelemetry(folder, url, "openai_v2")


def openinference(folder, url):
    """What is hidden depends on the environment variables, which the test sets."""
    from openinference.instrumentation.openai import OpenAIInstrumentor

    provider, spans = _tracing()
    OpenAIInstrumentor().instrument(tracer_provider=provider)
    _traced_run(provider, url)
    save(folder / "spans.json", _otlp(spans))


def _traced_run(provider, url):
    create = _openai(url).chat.completions.create
    with provider.get_tracer("test").start_as_current_span("run"):
        converse(lambda messages: create(model=MODEL, messages=messages))


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), serve())
