import { isObject, parseJson, stringifyJson } from "./json";
import type { Diagnostic } from "./types";

const TOKEN = "wf.token";
export const UNAUTHORIZED = "wf:unauthorized";

export const setToken = (token: string) => localStorage.setItem(TOKEN, token);

const fieldsOf = (fragment: string) => new URLSearchParams(fragment.replaceAll("+", "%2B"));

/** Of what was pasted: the printed link, or the token alone. */
export function tokenIn(pasted: string) {
  const fragment = /#(token=.*)/.exec(pasted.trim())?.[1] ?? "";
  return fieldsOf(fragment).get("token") ?? pasted.trim();
}

/** Keeps the token of the printed link, and takes it out of the address bar. */
export function adoptLink() {
  const link = fieldsOf(location.hash.slice(1));
  const [token, run] = [link.get("token"), link.get("run")];
  if (location.hash.startsWith("#/") || token === null) return;
  setToken(token);
  history.replaceState(null, "", run ? `#/runs/${encodeURIComponent(run)}` : "#/");
}

export class ApiError extends Error {
  constructor(
    /** 0 if the server was not reached. */
    readonly status: number,
    message: string,
    readonly diagnostics: Diagnostic[] = [],
  ) {
    super(message);
  }
}

export const hasStatus = (error: unknown, status: number) => error instanceof ApiError && error.status === status;

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

export async function send(path: string, init: RequestInit = {}): Promise<Response> {
  const headers = { ...init.headers, Authorization: `Bearer ${localStorage.getItem(TOKEN) ?? ""}` };
  const response = await fetch(path, { ...init, headers, cache: "no-store" }).catch(() => {
    throw new ApiError(0, "the server does not answer: is `wf serve` still running?");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event(UNAUTHORIZED));
  const body = await response.json().catch(() => null);
  const error = isObject(body?.error) ? body.error : {};
  throw new ApiError(response.status, error.message ?? `the server answered ${response.status}`, error.diagnostics);
}

export async function request<T>(method: string, path: string, body?: object): Promise<T> {
  const content = body && { headers: { "Content-Type": "application/json" }, body: stringifyJson(body) };
  const response = await send(path, { method, ...content });
  return parseJson(await response.text()) as T;
}
