import { CircleAlert, CircleCheck, TriangleAlert } from "lucide-react";
import type { Diagnostic } from "../api";
import { count } from "../runs/format";
import { Banner, Button, Message } from "../ui";
import type { Disk } from "./useDisk";

const MOST_LISTED = 100;

export function Verdict({ errors, warnings }: { errors: number; warnings: number }) {
  const [tone, Icon, text] = errors
    ? ["danger", CircleAlert, count(errors, "error")]
    : warnings
      ? ["warn", TriangleAlert, count(warnings, "warning")]
      : ["ok", CircleCheck, "No problems"];
  return (
    <span className={`badge tone-${tone}`}>
      <Icon size={12} />
      {text}
    </span>
  );
}

export function Problems({
  path,
  diagnostics,
  onShow,
}: {
  path: string;
  diagnostics: Diagnostic[];
  onShow(diagnostic: Diagnostic): void;
}) {
  if (diagnostics.length === 0) return null;
  const distinct = new Map(
    diagnostics.slice(0, MOST_LISTED).map((diagnostic) => [JSON.stringify(diagnostic), diagnostic]),
  );
  return (
    <section className="problems" aria-label="Problems">
      {[...distinct].map(([key, diagnostic]) => {
        const { severity, message, help, file, line, node_path } = diagnostic;
        const place = [file === path ? node_path : file, line && `line ${line}`].filter(Boolean).join(", ");
        return (
          <button
            key={key}
            type="button"
            className={`tone-${severity === "error" ? "danger" : "warn"}`}
            onClick={() => onShow(diagnostic)}
          >
            {severity === "error" ? <CircleAlert size={14} /> : <TriangleAlert size={14} />}
            <span>
              <Message text={message} />
              <span className="hint">
                <Message text={help} />
                {place && ` (${place})`}
              </span>
            </span>
          </button>
        );
      })}
    </section>
  );
}

export function DiskBanner({ disk, isImported, onSaveAs }: { disk: Disk; isImported: boolean; onSaveAs(): void }) {
  const copy = (
    <Button small onClick={onSaveAs}>
      Save mine as a copy
    </Button>
  );
  if (disk.trouble === "deleted") {
    return (
      <Banner
        tone="warn"
        actions={
          <>
            {!isImported && (
              <Button small onClick={disk.recreate}>
                Create it again
              </Button>
            )}
            {copy}
            <Button small onClick={disk.takeDisk}>
              Discard
            </Button>
          </>
        }
      >
        This file is no longer on disk. Its text is still here.
      </Banner>
    );
  }
  if (disk.trouble === "changed") {
    return (
      <Banner
        tone="warn"
        actions={
          <>
            {disk.takeBoth && (
              <Button small variant="primary" onClick={disk.takeBoth}>
                Keep both changes
              </Button>
            )}
            <Button small onClick={disk.takeDisk}>
              Load from disk
            </Button>
            {copy}
          </>
        }
      >
        This file has changed on disk while you were editing it. Nothing has been overwritten.
      </Banner>
    );
  }
  return (
    isImported && (
      <Banner>
        This is an imported file, shown as YAML. Saving makes a new file and leaves the original as it is.
      </Banner>
    )
  );
}
