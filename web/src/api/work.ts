// The shapes of goals, previews and schedules in src/server/openapi.yaml.
import type { Status } from "./types";

export interface Budget {
  cost?: number;
  tokens?: number;
}
export interface Spending {
  tokens: number | null;
  cost: number | null;
  ms: number;
}
export interface Bucket extends Spending {
  from: number;
  runs: number;
}
export interface UsageHistory {
  day: Bucket[];
  week: Bucket[];
}

export type GoalStatus = "active" | "paused" | "met" | "blocked" | "out_of_budget";
export interface Goal {
  id: string;
  title: string;
  description: string;
  status: GoalStatus;
  reason: string | null;
  budget: Budget;
  spent: Spending;
  heartbeat_ms: number | null;
  next_heartbeat: number | null;
  chat: string | null;
  counts: { to_confirm: number; in_progress: number; scheduled: number; done: number };
  created: number;
  updated: number;
  folder: string;
}
export interface GoalChange {
  title?: string;
  description?: string;
  budget?: Budget;
  heartbeat?: string;
  status?: "active" | "paused" | "met";
}
export interface GoalFile {
  path: string;
  bytes: number;
  updated: number;
}

export interface Assignee {
  kind: "assistant" | "workflow" | "agent";
  name: string | null;
}
export type TaskStatus = "queued" | "deferred" | "running" | "waiting" | "blocked" | "failed" | "done" | "cancelled";
export interface NewTask {
  title: string;
  description: string;
  priority: number;
  needs: string[];
  assignee: Assignee;
}
export interface Task extends NewTask {
  id: string;
  goal: string;
  status: TaskStatus;
  reason: string | null;
  not_before: number | null;
  run: string | null;
  result: string | null;
  messages?: string[];
  created: number;
  updated: number;
}
export type TaskAction =
  | { action: "complete"; result?: string }
  | { action: "block"; reason: string }
  | { action: "defer"; until: number }
  | { action: "reassign"; assignee: Assignee }
  | { action: "message"; text: string }
  | { action: "retry" | "cancel" | "interrupt" };

export interface Preview {
  id: string;
  chat: string | null;
  run: string | null;
  goal: string | null;
  status: "pending" | "applied" | "rejected" | "stale";
  title: string;
  fields: { label: string; before: string | null; after: string; diagnostic?: boolean }[];
  created: number;
  result: { goal?: string; task?: string; workflow?: string } | null;
}

export interface Trigger {
  workflow: string;
  name: string;
  description: string;
  last: { run: string; status: Status; started: number } | null;
  error: string | null;
}
export interface Schedule extends Trigger {
  cron: string;
  tz: string;
  paused: boolean;
  next: number[];
}
export interface Webhook extends Trigger {
  path: string;
}
