import { afterEach, expect, test, vi } from "vitest";
import { copyText } from "./clipboard";

afterEach(() => vi.unstubAllGlobals());

function insecurePage(allowsCopy: boolean) {
  const setData = vi.fn();
  const listeners = new Set<(event: Event) => void>();
  vi.stubGlobal("navigator", {});
  vi.stubGlobal("document", {
    addEventListener: (_: string, listener: () => void) => listeners.add(listener),
    removeEventListener: (_: string, listener: () => void) => listeners.delete(listener),
    execCommand(name: string) {
      const event = Object.assign(new Event(name), { clipboardData: { setData } });
      if (allowsCopy) for (const listener of listeners) listener(event);
    },
  });
  return { setData, listeners };
}

test("a secure page copies through the clipboard", async () => {
  const writeText = vi.fn();
  vi.stubGlobal("navigator", { clipboard: { writeText } });
  await copyText("a\nb");
  expect(writeText).toHaveBeenCalledExactlyOnceWith("a\nb");
});

test("a page over plain HTTP copies too, and leaves later copies alone", async () => {
  const { setData, listeners } = insecurePage(true);
  await copyText("a\nb");
  expect(setData).toHaveBeenCalledExactlyOnceWith("text/plain", "a\nb");
  expect(listeners.size).toBe(0);
});

test("a browser that refuses gives an error that says what to do", async () => {
  insecurePage(false);
  await expect(copyText("a")).rejects.toThrow("select the text");
});
