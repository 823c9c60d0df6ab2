import { GitFork } from "lucide-react";
import { useState } from "react";
import { api, type GraphNode, isObject, type JsonObject, type RunWorkflow, stringifyJson } from "../api";
import { href, navigate } from "../shell/route";
import { Button, Dialog, Fault, MaskChecks, SchemaForm, useAction } from "../ui";
import { nodeText, withNode } from "./nodeText";
import { OptionFields, type Options, optionsOf } from "./OptionFields";
import { YamlField } from "./YamlField";

interface Props {
  stored: RunWorkflow;
  /** The node to edit. With none, the whole workflow is edited. */
  node: GraphNode | undefined;
  /** Whether the run has started that node, so that there is something to call afresh. */
  hasRun: boolean;
  onClose(): void;
}

export function ForkDialog({ stored, node, hasRun, onClose }: Props) {
  const { row, graph, text } = stored;
  const given = isObject(stored.input) ? stored.input : {};
  const [path, name] = [node?.path, node?.name];
  const label = node ? "Node" : "Workflow";
  const [original] = useState(() => (path ? nodeText(text, path) : text));
  const [edited, setEdited] = useState(original);
  const [input, setInput] = useState(given);
  const [usesFile, setUsesFile] = useState(false);
  const [isAfresh, setAfresh] = useState(hasRun);
  const [options, setOptions] = useState<Options>({});
  const { isBusy, fault, act } = useAction();

  /** A secret among the inputs is shown as `***`. Only what was changed is sent, and the fork inherits the rest. */
  function changedInput(): JsonObject {
    const names = Object.keys({ ...given, ...input }).filter(
      (key) => stringifyJson(given[key]) !== stringifyJson(input[key]),
    );
    return Object.fromEntries(names.map((key) => [key, input[key] ?? null]));
  }

  async function fork() {
    const changed = () => (edited === original ? {} : { text: path ? withNode(text, path, edited) : edited });
    const workflow = usesFile ? { path: row.file } : changed();
    const { run } = await api.fork(row.run, {
      ...workflow,
      at: isAfresh ? node?.label : undefined,
      input: changedInput(),
      ...optionsOf(options),
    });
    navigate(href.runs(run));
  }

  return (
    <Dialog
      wide
      title={name ? `Edit and fork from ${name}` : "Fork this run"}
      onClose={onClose}
      onSubmit={() => act(fork)}
      actions={
        <>
          <span className="grow hint">
            A fork reuses each result whose request is unchanged, and pays only for the rest.
          </span>
          <Button type="submit" variant="primary" icon={GitFork} disabled={isBusy}>
            Start the fork
          </Button>
        </>
      }
    >
      <div className="fork-columns">
        <div className="field" inert={usesFile}>
          <div className="field-head">
            <span>{label}</span>
          </div>
          <YamlField label={label} text={edited} onChange={setEdited} />
          <p className="hint">These edits are for the fork alone. The file stays as it is.</p>
        </div>
        <div className="stack">
          <SchemaForm schema={graph.inputs} value={input} onChange={setInput} />
          <MaskChecks stored={given} value={changedInput()} />
          {!usesFile && edited !== original && (
            <MaskChecks stored={{ [row.file]: original }} value={{ [row.file]: edited }} />
          )}
          {hasRun && (
            <label className="row">
              <input type="checkbox" checked={isAfresh} onChange={({ target }) => setAfresh(target.checked)} />
              <span>
                Call afresh from <code>{name}</code> on
              </span>
            </label>
          )}
          <label className="row">
            <input type="checkbox" checked={usesFile} onChange={({ target }) => setUsesFile(target.checked)} />
            <span>
              Use <code>{row.file}</code> as it is now
            </span>
          </label>
          <OptionFields value={options} onChange={setOptions} />
        </div>
      </div>
      <Fault text={fault} />
    </Dialog>
  );
}
