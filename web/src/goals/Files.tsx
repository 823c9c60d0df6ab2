import { FileQuestion, FolderOpen, Pencil, Plus } from "lucide-react";
import { useState } from "react";
import { api, type Goal, type GoalFile } from "../api";
import { Markdown } from "../chat/Markdown";
import { ago } from "../runs/format";
import { CopyButton } from "../runs/parts";
import { href, navigate } from "../shell/route";
import { Button, Dialog, Empty, Fault, Field, InputField, LoadFault, Unloaded, useAction, useLoad } from "../ui";
import { POLL_MS } from "./parts";

const fileHref = (goal: string, file: string) => href.goals(goal, { tab: "Files", file });
const size = (bytes: number) => (bytes < 1000 ? `${bytes} B` : `${Math.round(bytes / 1000).toLocaleString("en")} kB`);

interface Written {
  path: string;
  text: string;
}

/** Edits `file`, or with none makes a new one. */
function FileDialog({ goal, file, onClose }: { goal: string; file?: Written; onClose(saved?: string): void }) {
  const [before] = useState(file);
  const [name, setName] = useState(before?.path ?? "");
  const [text, setText] = useState(before?.text ?? "");
  const { isBusy, fault, act } = useAction();
  async function save() {
    const path = name.trim();
    // Tasks write here too, and their work must not be overwritten unseen.
    const isThere = (await api.listGoalFiles(goal)).files.some((other) => other.path === path);
    if (isThere && (path !== before?.path || (await api.readGoalFile(goal, path)).text !== before.text))
      throw new Error(
        `\`${path}\` ${path === before?.path ? "has changed meanwhile" : "is there already"}; save yours under another name`,
      );
    await api.writeGoalFile(goal, path, text);
    onClose(path);
  }
  return (
    <Dialog
      wide
      title={before ? "Edit the file" : "New file"}
      onClose={() => onClose()}
      onSubmit={() => act(save)}
      actions={
        <Button type="submit" variant="primary" disabled={isBusy}>
          Save
        </Button>
      }
    >
      <InputField label="Name" required placeholder="notes.md" value={name} onChange={setName} />
      <Field label="Text">
        {(id) => (
          <textarea id={id} className="mono file-text" value={text} onChange={({ target }) => setText(target.value)} />
        )}
      </Field>
      <Fault text={fault} />
    </Dialog>
  );
}

function FileView({ goal, file, onEdit }: { goal: string; file: GoalFile; onEdit(file: Written): void }) {
  const { path, updated, bytes } = file;
  const { data, error, reload } = useLoad(() => api.readGoalFile(goal, path), [goal, path, updated, bytes]);
  if (!data) return <Unloaded error={error} retry={reload} />;
  const { text } = data;
  if (text === null) {
    return (
      <Empty icon={FileQuestion} title="This file cannot be shown">
        It is not text. The goal's folder is named under Diagnostics, beside its chat.
      </Empty>
    );
  }
  return (
    <section className="chat-scroll" aria-label={path}>
      <div className="chat-turns">
        <header className="row">
          <h2 className="grow truncate">{path}</h2>
          <CopyButton value={text} />
          <Button small icon={Pencil} aria-label={`Edit ${path}`} onClick={() => onEdit({ path, text })}>
            Edit
          </Button>
        </header>
        {/\.(md|markdown)$/i.test(path) ? <Markdown text={text} /> : <pre>{text}</pre>}
      </div>
    </section>
  );
}

export function Files({ goal: { id }, path }: { goal: Goal; path: string | null }) {
  const { data, error, reload } = useLoad(() => api.listGoalFiles(id), [id], POLL_MS);
  const [editing, setEditing] = useState<{ file?: Written }>();
  if (!data) return <Unloaded error={error} retry={reload} />;
  const shown = data.files.find((file) => file.path === path) ?? data.files[0];
  function close(saved?: string) {
    setEditing(undefined);
    if (saved) navigate(fileHref(id, saved), { replace: true });
    reload();
  }
  return (
    <div className="chat">
      <nav className="chat-list" aria-label="Files">
        <Button icon={Plus} onClick={() => setEditing({})}>
          New file
        </Button>
        <LoadFault error={error} />
        {data.files.map((file) => (
          <a
            key={file.path}
            className="chat-link"
            href={fileHref(id, file.path)}
            aria-current={file === shown ? "page" : undefined}
          >
            <span className="truncate">{file.path}</span>
            <span className="hint">
              {size(file.bytes)} · {ago(file.updated)}
            </span>
          </a>
        ))}
      </nav>
      <div className="chat-main">
        {shown ? (
          <FileView goal={id} file={shown} onEdit={(file) => setEditing({ file })} />
        ) : (
          <Empty icon={FolderOpen} title="No files yet">
            What the tasks write comes here. Add notes or material that they should read.
          </Empty>
        )}
      </div>
      {editing && <FileDialog goal={id} file={editing.file} onClose={close} />}
    </div>
  );
}
