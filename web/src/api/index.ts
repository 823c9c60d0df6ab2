import { request } from "./http";
import type { Json, JsonObject } from "./json";
import type * as T from "./types";
import type * as W from "./work";

export { followRun } from "./events";
export { ApiError, hasStatus, messageOf } from "./http";
export * from "./json";
export type * from "./types";
export type * from "./work";

type Query = Record<string, string | number | undefined>;
type Page = { offset?: number; limit?: number };
type Started = { run: string };

function withQuery(path: string, query: Query = {}) {
  const given = Object.entries(query).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]]));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}
const get = <R>(path: string, query?: Query) => request<R>("GET", withQuery(path, query));
const post = <R>(path: string, body: object = {}) => request<R>("POST", path, body);
const runUrl = (run: string) => `/api/runs/${encodeURIComponent(run)}`;
const chatUrl = (chat: string) => `/api/chats/${encodeURIComponent(chat)}`;
const goalUrl = (goal: string) => `/api/goals/${encodeURIComponent(goal)}`;
const modelUrl = (name: string) => `/api/settings/models/${encodeURIComponent(name)}`;

/** Named after the operations of the OpenAPI description. Each throws `ApiError`. */
export const api = {
  listWorkflows: () => get<T.Folder>("/api/workflows"),
  readFile: (path: string) => get<T.WorkflowFile>("/api/file", { path }),
  writeFile: (path: string, text: string, version: string | null) =>
    request<T.WorkflowFile>("PUT", withQuery("/api/file", { path }), { text, version }),
  check: (path: string, text?: string) => post<T.Checked>("/api/check", { path, text }),
  schema: (path?: string) => get<T.Language>("/api/schema", { path }),

  listRuns: (query?: { workflow?: string; status?: T.Status; before?: string; limit?: number }) =>
    get<{ runs: T.RunRow[]; more: boolean }>("/api/runs", query),
  startRun: (body: { workflow: string; input?: JsonObject } & T.RunOptions) => post<Started>("/api/runs", body),
  getRun: (run: string) => get<T.Report>(runUrl(run)),
  getRunWorkflow: (run: string) => get<T.RunWorkflow>(`${runUrl(run)}/workflow`),
  listVisits: (run: string, query?: { address?: string; node_path?: string } & Page) =>
    get<{ total: number; visits: T.Visit[] }>(`${runUrl(run)}/visits`, query),
  answer: (run: string, answer: Json, to?: string) => post<Started>(`${runUrl(run)}/answer`, { answer, to }),
  cancel: (run: string) => post<T.Report>(`${runUrl(run)}/cancel`),
  resume: (run: string, body?: { redo?: boolean; reload?: boolean } & Omit<T.RunOptions, "id">) =>
    post<Started>(`${runUrl(run)}/resume`, body),
  fork: (run: string, body?: T.ForkRequest) => post<Started>(`${runUrl(run)}/fork`, body),
  saveAsTest: (run: string, path?: string) => post<{ path: string }>(`${runUrl(run)}/test`, { path }),
  startBatch: (body: T.BatchRequest) => post<Started>("/api/batches", body),
  getBatch: (run: string, page?: Page) => get<T.BatchPage>(`/api/batches/${encodeURIComponent(run)}`, page),
  inbox: () => get<{ waiting: T.InboxItem[] }>("/api/inbox"),

  listChats: () => get<{ chats: T.ChatRow[] }>("/api/chats"),
  startChat: (body: {
    message: string;
    workflow?: string | null;
    input?: JsonObject | null;
    model?: string | null;
    goal?: string;
  }) => post<T.StartedTurn>("/api/chats", body),
  getChat: (chat: string) => get<T.Chat>(chatUrl(chat)),
  sendTurn: (chat: string, body: { message: string; model?: string | null }) =>
    post<T.StartedTurn>(`${chatUrl(chat)}/turns`, body),

  listGoals: () => get<{ goals: W.Goal[] }>("/api/goals"),
  createGoal: (goal: W.GoalChange) => post<W.Goal>("/api/goals", goal),
  getGoal: (goal: string) => get<W.Goal & { tasks: W.Task[] }>(goalUrl(goal)),
  changeGoal: (goal: string, change: W.GoalChange) => request<W.Goal>("PATCH", goalUrl(goal), change),
  listGoalFiles: (goal: string) => get<{ files: W.GoalFile[] }>(`${goalUrl(goal)}/files`),
  readGoalFile: (goal: string, path: string) => get<{ text: string | null }>(`${goalUrl(goal)}/file`, { path }),
  writeGoalFile: (goal: string, path: string, text: string) =>
    request("PUT", withQuery(`${goalUrl(goal)}/file`, { path }), { text }),
  addTask: (goal: string, task: W.NewTask) => post<W.Task>(`${goalUrl(goal)}/tasks`, task),
  listTasks: () => get<{ tasks: W.Task[] }>("/api/tasks", { since: 0 }),
  actOnTask: (task: string, action: W.TaskAction) => post<W.Task>(`/api/tasks/${encodeURIComponent(task)}`, action),
  listAssignees: () => get<{ assignees: (W.Assignee & { title: string })[] }>("/api/assignees"),
  listPreviews: (query: { status?: "pending"; chat?: string; goal?: string }) =>
    get<{ previews: W.Preview[] }>("/api/previews", query),
  decidePreview: (preview: string, decision: "apply" | "reject") =>
    post<W.Preview>(`/api/previews/${encodeURIComponent(preview)}/${decision}`),
  getUsage: (goal?: string) => get<W.UsageHistory>("/api/usage", { goal }),
  listSchedules: () => get<{ schedules: W.Schedule[]; webhooks: W.Webhook[] }>("/api/schedules"),
  switchSchedule: (workflow: string, to: "pause" | "resume") => post<W.Schedule>(`/api/schedules/${to}`, { workflow }),

  getSettings: () => get<T.Settings>("/api/settings"),
  setDefaultModel: (model: string | null) => request<T.Settings>("PUT", "/api/settings/default", { model }),
  setModel: (name: string, change: T.ModelChange) => request<T.Settings>("PUT", modelUrl(name), change),
  removeModel: (name: string) => request<T.Settings>("DELETE", modelUrl(name)),
  tryModel: (name: string) => post<{ ok: boolean; message: string }>(`${modelUrl(name)}/try`),
};
