import { ArrowLeft, FlaskConical, GitFork, Pencil, Play, RotateCw, Square } from "lucide-react";
import { useState } from "react";
import { api, type RunRow, type Status } from "../api";
import { href } from "../shell/route";
import { Button, Dialog, Fault, Field, LinkButton, toast, useAction } from "../ui";
import { OptionFields, type Options, optionsOf } from "./OptionFields";
import { StatusBadge } from "./parts";

interface DialogProps {
  row: RunRow;
  onClose(): void;
  onDone(): void;
}

function CancelDialog({ row, onClose, onDone }: DialogProps) {
  const { isBusy, fault, act } = useAction();
  return (
    <Dialog
      title="Cancel this run?"
      onClose={onClose}
      onSubmit={() => act(() => api.cancel(row.run).then(onDone))}
      actions={
        <>
          <Button onClick={onClose}>Keep it</Button>
          <Button type="submit" variant="danger" disabled={isBusy}>
            Cancel the run
          </Button>
        </>
      }
    >
      <p>It stops for good, and cannot be resumed. A fork can still reuse its results.</p>
      <Fault text={fault} />
    </Dialog>
  );
}

function ResumeDialog({ row, onClose, onDone }: DialogProps) {
  const { isBusy, fault, act } = useAction();
  const [reload, setReload] = useState(false);
  const [options, setOptions] = useState<Options>({});
  return (
    <Dialog
      title="Resume"
      onClose={onClose}
      onSubmit={() => act(() => api.resume(row.run, { reload, ...optionsOf(options) }).then(onDone))}
      actions={
        <Button type="submit" variant="primary" icon={Play} disabled={isBusy}>
          Resume
        </Button>
      }
    >
      <p>
        {row.batch ? "Each row that has not succeeded goes" : "The run goes"} on from its last result. A write in doubt
        is not repeated unasked.
      </p>
      <label className="row">
        <input type="checkbox" checked={reload} onChange={({ target }) => setReload(target.checked)} />
        <span>
          Use <code>{row.file}</code> as it is now
        </span>
      </label>
      <OptionFields value={options} onChange={setOptions} />
      <Fault text={fault} />
    </Dialog>
  );
}

function TestDialog({ row, onClose }: DialogProps) {
  const { isBusy, fault, act } = useAction();
  const [path, setPath] = useState(`${row.file.replace(/\.[^./]*$/, "")}.test.yaml`);
  async function save() {
    toast.ok(`Added a case to \`${(await api.saveAsTest(row.run, path)).path}\``);
    onClose();
  }
  return (
    <Dialog
      title="Save as test"
      onClose={onClose}
      onSubmit={() => act(save)}
      actions={
        <Button type="submit" variant="primary" disabled={isBusy}>
          Add the case
        </Button>
      }
    >
      <p>
        This run becomes a case that <code>wf test</code> replays with no model and no key. It holds the inputs and the
        replies, so read it before you share it.
      </p>
      <Field label="Test file">
        {(id) => (
          <input id={id} className="mono" required value={path} onChange={({ target }) => setPath(target.value)} />
        )}
      </Field>
      <Fault text={fault} />
    </Dialog>
  );
}

const isChatTurn = (row: RunRow) => row.file.endsWith("<chat>");

/** The workflow of a chat's turn, a task or a heartbeat is in no file, so it cannot be edited. */
export const isOfFile = (row: RunRow) => !row.file.endsWith(">");

const DIALOGS = { cancel: CancelDialog, resume: ResumeDialog, test: TestDialog };

export function RunToolbar({
  row,
  status,
  onChanged,
  onFork,
}: {
  row: RunRow;
  status: Status;
  onChanged(): void;
  onFork?(): void;
}) {
  const [open, setOpen] = useState<keyof typeof DIALOGS>();
  const Shown = open && DIALOGS[open];
  // A row is cancelled and resumed with its batch.
  const batch = /^(.+):\d+$/.exec(row.run)?.[1];
  const isTurn = isChatTurn(row);
  const canRepeat = !row.batch && isOfFile(row);
  const is = (...statuses: Status[]) => statuses.includes(status);
  return (
    <header className="toolbar run-toolbar">
      <LinkButton
        variant="ghost"
        icon={ArrowLeft}
        label={`Back to the ${isTurn ? "chat" : batch ? "batch" : "runs"}`}
        href={isTurn ? href.chat(row.run.replace(/\.\d+$/, "")) : href.runs(batch)}
      />
      <h1 className="truncate">{row.workflow}</h1>
      <span role="status" aria-label="Status" className="row">
        <StatusBadge status={status} />
      </span>
      <span className="grow truncate mono muted">{row.run}</span>
      {isOfFile(row) && (
        <LinkButton variant="ghost" icon={Pencil} href={href.edit(row.file)}>
          Edit
        </LinkButton>
      )}
      {canRepeat && (
        <LinkButton variant="ghost" icon={RotateCw} href={href.start(row.file, { from: row.run })}>
          Run again
        </LinkButton>
      )}
      {canRepeat && (
        <Button icon={FlaskConical} disabled={!is("succeeded", "failed", "waiting")} onClick={() => setOpen("test")}>
          Save as test
        </Button>
      )}
      {onFork && canRepeat && (
        <Button icon={GitFork} onClick={onFork}>
          Fork
        </Button>
      )}
      {!batch && (is("running", "waiting", "interrupted") || !!row.batch?.rows.waiting) && (
        <Button variant="danger" icon={Square} onClick={() => setOpen("cancel")}>
          Cancel
        </Button>
      )}
      {!batch && is("failed", "interrupted") && (
        <Button variant="primary" icon={Play} onClick={() => setOpen("resume")}>
          Resume
        </Button>
      )}
      {Shown && (
        <Shown
          row={row}
          onClose={() => setOpen(undefined)}
          onDone={() => {
            setOpen(undefined);
            onChanged();
          }}
        />
      )}
    </header>
  );
}
