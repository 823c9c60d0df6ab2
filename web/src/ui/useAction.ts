import { useState } from "react";
import { ApiError, messageOf } from "../api";

function faultOf(error: unknown) {
  const message = messageOf(error);
  const errors = error instanceof ApiError ? error.diagnostics.filter(({ severity }) => severity === "error") : [];
  const details = errors.flatMap((found) => [found.message, found.help]).filter((line) => !message.includes(line));
  return [message, ...details].join("\n");
}

/** Does one thing at a time, and keeps why the last one failed. */
export function useAction() {
  const [state, setState] = useState<{ isBusy: boolean; fault?: string }>({ isBusy: false });
  async function act(action: () => Promise<unknown>) {
    if (state.isBusy) return;
    setState({ isBusy: true });
    try {
      await action();
      setState({ isBusy: false });
    } catch (error) {
      setState({ isBusy: false, fault: faultOf(error) });
    }
  }
  return { ...state, act };
}
