import { expect, test } from "vitest";
import type { RunEvent } from "../api";
import { cost } from "./format";
import { Moment } from "./moment";
import { nodeText, withNode } from "./nodeText";
import { Trace } from "./trace";

const usage = { input_tokens: 3, output_tokens: 2, cost: 0.5 };
const failure = { kind: "model", message: "down" };

function traced(...events: [event: string, address: string, rest?: object][]) {
  const trace = new Trace();
  for (const [event, address, rest] of events) {
    const node_path = address.replace(/#[^/]*/g, "");
    trace.add({ at: 0, event, address, node: node_path, node_path, ...rest } as RunEvent);
  }
  return trace;
}

const statuses = (trace: Trace, step: number | null) =>
  trace.visits.map((visit) => new Moment(trace, step).statusOf(visit));

test("a new connection replaces the pieces of a reply, and a retry voids them", () => {
  const call = "a#1:0.0:model";
  const text = (...events: Parameters<typeof traced>) =>
    traced(["node_started", "a#1"], ["text", call, { text: "He" }], ...events).calls.map(({ text }) => text);
  expect(text(["text", call, { text: "llo" }])).toEqual(["Hello"]);
  expect(
    text(["effect_started", call], ["text", call, { text: "Hell", whole: true }], ["text", call, { text: "o" }]),
  ).toEqual(["Hello"]);
  expect(text(["retrying", call, { why: "cut" }], ["text", call, { text: "Hi" }])).toEqual(["Hi"]);
});

test("a visit counts what is spent inside it, and scrubbing shows it as it stood", () => {
  const trace = traced(
    ["node_started", "all#1"],
    ["node_started", "all#1[0]/a#1"],
    ["effect_finished", "all#1[0]/a#1:0.0:model", { usage, took_ms: 1 }],
    ["node_finished", "all#1[0]/a#1"],
    ["node_started", "all#1[1]/a#1"],
    ["node_failed", "all#1", { error: failure }],
  );
  expect(trace.visits[0]?.usage).toEqual(usage);
  expect(statuses(trace, 5)).toEqual(["running", "succeeded", "running"]);
  expect(statuses(trace, null)).toEqual(["failed", "succeeded", "cancelled"]);
});

test("the outline keeps a body's visits under it, and a caught failure is a failure", () => {
  const trace = traced(
    ["node_started", "all#1"],
    ["node_started", "b#1"],
    ["node_started", "all#1[0]/a#1"],
    ["node_finished", "b#1"],
    ["routed", "b#1", { on_error: true }],
  );
  expect(trace.outline().map(({ path }) => path)).toEqual(["all", "all/a", "b"]);
  expect(statuses(trace, null)).toEqual(["running", "failed", "running"]);
});

test("a workflow that an agent calls stands inside the agent, and counts towards it", () => {
  const trace = traced(
    ["node_started", "agent#1"],
    ["node_started", "agent#1(0.1)/a#1"],
    ["effect_finished", "agent#1(0.1)/a#1:0.0:model", { usage, took_ms: 1 }],
  );
  expect(trace.visits[0]).toMatchObject({ usage, inside: [{ address: "agent#1(0.1)/a#1" }] });
});

test("a cost that leaves out a model with no price is shown as a least cost", () => {
  const unpriced = { input_tokens: 3, output_tokens: 2, unpriced_tokens: 5 };
  const trace = traced(
    ["node_started", "a#1"],
    ["effect_finished", "a#1:0.0:model", { usage, took_ms: 1 }],
    ["effect_finished", "a#1:1.0:model", { usage: unpriced, took_ms: 1 }],
  );
  expect([trace, ...trace.visits].map((spender) => cost(spender.usage))).toEqual(["≥ $0.5", "≥ $0.5"]);
});

test("a resumed run goes on in the visit that failed, and keeps both calls", () => {
  const call = "a#1:0.0:model";
  const trace = traced(
    ["node_started", "a#1"],
    ["effect_finished", call, { usage, took_ms: 1, error: failure }],
    ["node_failed", "a#1", { error: failure }],
    ["run_stopped", "", { status: "failed" }],
    ["effect_started", call],
  );
  expect([trace.status, ...statuses(trace, null), trace.calls.length]).toEqual(["running", "running", 2]);
});

test("a question goes when its answer is recorded, though `waiting` was missed", () => {
  const address = "a#1:0.0:question";
  const trace = traced(
    ["node_started", "a#1"],
    ["waiting", "", { waiting: [{ address }] }],
    ["effect_finished", address, { usage, took_ms: 0 }],
  );
  expect(trace.waiting).toEqual([]);
});

test("editing a node inside a body keeps the digits of the rest", () => {
  const text =
    "nodes:\n  all:\n    loop:\n      times: 2\n      nodes:\n        a:\n          text: old\n  b:\n    set:\n      id: 7498765432109876543\n";
  expect(nodeText(text, "all/a")).toBe("text: old\n");
  expect(withNode(text, "all/a", "text: new")).toBe(text.replace("old", "new"));
  expect(() => withNode(text, "b", "set: [")).toThrow();
});
