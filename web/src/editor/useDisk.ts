import { merge } from "node-diff3";
import { useEffect, useEffectEvent, useMemo, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { api, hasStatus, type WorkflowFile } from "../api";
import { toast } from "../ui";
import { type Base, dropDraft, keepDraft } from "./drafts";
import type { History } from "./useHistory";

const POLL_MS = 2000;

export const baseOf = (file: WorkflowFile | null): Base => ({
  text: file?.converted ?? file?.text ?? "",
  version: file?.version ?? null,
});

export const readIfThere = (path: string) =>
  api.readFile(path).catch((error) => (hasStatus(error, 404) ? null : Promise.reject(error)));

const linesOf = (text: string) => text.split(/(?<=\n)/);

/** Saves the text, and watches the file. A change there is taken over, unless the text has changed too. */
export function useDisk(folder: string, path: string, opened: { base: Base; disk: Base }, history: History) {
  const [{ base, disk }, setState] = useState(opened);
  const saving = useRef<{ count: number; underWay?: Promise<Base | undefined> }>({ count: 0 });
  const { text } = history.source;
  const isDirty = text !== base.text;
  const hasDiverged = disk.version !== base.version;

  function adopt(found: Base, adopted = found.text) {
    history.setText(adopted);
    setState({ base: found, disk: found });
  }

  function notice(found: Base) {
    if (found.version === disk.version) return;
    const isUnedited = [base.text, found.text].includes(history.currentText());
    if (isUnedited && found.version !== null) adopt(found);
    else setState({ base, disk: found });
  }

  const onPolled = useEffectEvent(notice);
  useEffect(() => {
    let isPolling = false;
    const timer = setInterval(async () => {
      const { count, underWay } = saving.current;
      if (isPolling || underWay || document.hidden) return;
      isPolling = true;
      const file = await readIfThere(path).catch(() => undefined);
      isPolling = false;
      if (file !== undefined && saving.current.count === count) onPolled(baseOf(file));
    }, POLL_MS);
    return () => clearInterval(timer);
  }, [path]);

  useEffect(() => {
    if (isDirty || hasDiverged) keepDraft(folder, path, { text, base });
    else dropDraft(folder, path);
  }, [folder, path, text, base, isDirty, hasDiverged]);

  async function write(version: Base["version"]) {
    try {
      const saved = baseOf(await api.writeFile(path, history.currentText(), version));
      // Drawn at once, or the next save could name the version before this one.
      flushSync(() => setState({ base: saved, disk: saved }));
      toast.ok(`Saved \`${path}\``);
      return saved;
    } catch (error) {
      toast.error(error);
      if (hasStatus(error, 409)) await readIfThere(path).then((file) => notice(baseOf(file)), toast.error);
    }
  }

  /** One that is asked for while another is under way follows it, on the version that it made. */
  async function save(version = base.version) {
    const { count, underWay: earlier } = saving.current;
    const underWay = earlier ? earlier.then((saved) => write(saved?.version ?? version)) : write(version);
    saving.current = { count: count + 1, underWay };
    const saved = await underWay;
    if (saving.current.underWay === underWay) saving.current.underWay = undefined;
    return saved !== undefined;
  }

  const merged = useMemo(() => {
    const both = hasDiverged ? merge(linesOf(text), linesOf(base.text), linesOf(disk.text)) : undefined;
    return both && !both.conflict ? both.result.join("") : undefined;
  }, [hasDiverged, text, base, disk]);

  return {
    isDirty,
    trouble: !hasDiverged ? undefined : disk.version === null ? ("deleted" as const) : ("changed" as const),
    save: () => save(),
    recreate: () => save(null),
    /** Undo brings the edits back. */
    takeDisk: () => adopt(disk),
    takeBoth: merged === undefined ? undefined : () => adopt(disk, merged),
  };
}

export type Disk = ReturnType<typeof useDisk>;
