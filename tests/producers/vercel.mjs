// `node vercel.mjs MODULES FOLDER` has the Vercel AI SDK run the scripted model, and saves its messages.
import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";

const [modules, folder] = process.argv.slice(2);
const require = createRequire(join(resolve(modules), "index.js"));
const { convertToModelMessages, jsonSchema, readUIMessageStream, stepCountIs, streamText, tool } = require("ai");
const { MockLanguageModelV3, convertArrayToReadableStream } = require("ai/test");

const rounds = [
  [["look", { at: "door" }]],
  [["take", { thing: "key" }], ["knock", { times: 2 }]],
  [["unlock", { key: "brass" }]],
  [],
];
const made = (execute) => tool({ inputSchema: jsonSchema({ type: "object" }), execute });
const tools = {
  look: made(({ at }) => `a locked ${at}`),
  take: made(({ thing }) => `you hold the ${thing}`),
  knock: made(() => "nobody comes"),
  unlock: made(() => {
    throw new Error("the lock is jammed");
  }),
};

function reply({ prompt }) {
  const n = prompt.filter((message) => message.role === "assistant").length;
  const [kind, delta] = rounds[n].length ? ["reasoning", "THOUGHT hmm"] : ["text", "I am stuck"];
  const calls = rounds[n].map(([toolName, input], k) => ({
    type: "tool-call",
    toolCallId: `CALLID${n}${k}`,
    toolName,
    input: JSON.stringify(input),
  }));
  const stream = convertArrayToReadableStream([
    ...["start", "delta", "end"].map((stage) => ({ type: `${kind}-${stage}`, id: "0", delta })),
    ...calls,
    {
      type: "finish",
      finishReason: { unified: calls.length ? "tool-calls" : "stop" },
      usage: { inputTokens: {}, outputTokens: {} },
    },
  ]);
  return { stream };
}

const { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } = require("@opentelemetry/sdk-trace-base");
const { AsyncLocalStorageContextManager } = require("@opentelemetry/context-async-hooks");
const { JsonTraceSerializer } = require("@opentelemetry/otlp-transformer");
require("@opentelemetry/api").context.setGlobalContextManager(new AsyncLocalStorageContextManager());
const exporter = new InMemorySpanExporter();
const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });

const messages = [{ id: "0", role: "user", parts: [{ type: "text", text: "GOAL get in" }] }];
const result = streamText({
  model: new MockLanguageModelV3({ modelId: "scripted", doStream: reply }),
  messages: await convertToModelMessages(messages),
  tools,
  stopWhen: stepCountIs(rounds.length),
  experimental_telemetry: { isEnabled: true, tracer: provider.getTracer("ai") },
});
const stream = result.toUIMessageStream({ onError: (error) => error.message });
for await (const message of readUIMessageStream({ stream })) messages[1] = message;
await provider.forceFlush();

writeFileSync(join(folder, "ui_messages.json"), JSON.stringify(messages));
writeFileSync(join(folder, "model_messages.json"), JSON.stringify(await convertToModelMessages(messages)));
writeFileSync(join(folder, "spans.json"), JsonTraceSerializer.serializeRequest(exporter.getFinishedSpans()));
