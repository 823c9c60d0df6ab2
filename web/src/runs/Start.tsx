import { ArrowLeft, History, Pencil, Play, Workflow } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { api, type Checked, isObject, type JsonObject, type Schema } from "../api";
import { Canvas } from "../canvas";
import { href, navigate, type Route } from "../shell/route";
import {
  askingAgain,
  Banner,
  Button,
  defaultsOf,
  Empty,
  Fault,
  Form,
  LinkButton,
  MaskChecks,
  Message,
  Page,
  SchemaForm,
  Tabs,
  Unloaded,
  useAction,
  useLoad,
  withoutMasks,
} from "../ui";
import { OptionFields, type Options, optionsOf } from "./OptionFields";
import { NO_TABLE, TableFields, tableOf } from "./TableFields";

function Picker() {
  const { data, error, reload } = useLoad(api.listWorkflows, []);
  if (!data) return <Unloaded error={error} retry={reload} />;
  const workflows = data.workflows.filter(({ format }) => format !== "test");
  if (workflows.length === 0) {
    return (
      <Empty
        icon={Workflow}
        title="There is nothing to run yet"
        action={
          <LinkButton variant="primary" href={href.workflows()}>
            Make a workflow
          </LinkButton>
        }
      />
    );
  }
  return (
    <Page title="New run" subtitle="Choose a workflow.">
      <div className="run-table">
        <table>
          <tbody>
            {workflows.map(({ path, name, description }) => (
              <tr key={path}>
                <td>
                  <a className="row-link" href={href.start(path)}>
                    {name}
                  </a>
                </td>
                <td className="wide truncate muted">{description}</td>
                <td className="mono muted">{path}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </Page>
  );
}

function StartForm({ workflow, inputs, earlier }: { workflow: string; inputs: Schema; earlier: JsonObject }) {
  const names = Object.keys(inputs.properties ?? {});
  const [tab, setTab] = useState<"One run" | "Batch">("One run");
  const [input, setInput] = useState(() =>
    withoutMasks({
      ...defaultsOf(inputs),
      ...Object.fromEntries(Object.entries(earlier).filter(([name]) => names.includes(name))),
    }),
  );
  const [table, setTable] = useState(NO_TABLE);
  const [options, setOptions] = useState<Options>({});
  const { isBusy, fault, act } = useAction();
  const form = useRef<HTMLFormElement>(null);
  useEffect(
    () =>
      form.current?.querySelector<HTMLElement>(":scope > .stack :is(input, textarea, select), [type=submit]")?.focus(),
    [],
  );

  async function start() {
    const common = { workflow, ...optionsOf(options) };
    const started =
      tab === "Batch" ? api.startBatch({ ...common, ...(await tableOf(table)) }) : api.startRun({ ...common, input });
    navigate(href.runs((await started).run));
  }
  const fields =
    names.length > 0 ? (
      <>
        <SchemaForm schema={askingAgain(inputs, earlier)} value={input} onChange={setInput} />
        <MaskChecks stored={earlier} value={input} />
      </>
    ) : (
      <p className="muted">This workflow takes no inputs.</p>
    );
  return (
    <Form ref={form} onSubmit={() => act(start)}>
      <Tabs
        tabs={["One run", "Batch"] as const}
        value={tab}
        onChange={(next) => {
          setTab(next);
          setTable(NO_TABLE);
        }}
      />
      {tab === "Batch" ? <TableFields inputs={names} value={table} onChange={setTable} /> : fields}
      <OptionFields value={options} onChange={setOptions} />
      <Fault text={fault} />
      <div className="row">
        <Button type="submit" variant="primary" icon={Play} disabled={isBusy}>
          {tab === "Batch" ? "Start the batch" : "Start the run"}
        </Button>
        <span className="hint">Ctrl+Enter</span>
      </div>
    </Form>
  );
}

function Prepared({
  path,
  checked: { graph, diagnostics },
  earlier,
}: {
  path: string;
  checked: Checked;
  earlier: JsonObject;
}) {
  const errors = diagnostics.filter(({ severity }) => severity === "error");
  return (
    <div className="run">
      <header className="toolbar">
        <LinkButton variant="ghost" icon={ArrowLeft} label="Back to the runs" href={href.runs()} />
        <h1 className="truncate">Run {graph?.name ?? path}</h1>
        <span className="grow truncate mono muted">{path}</span>
        <LinkButton variant="ghost" icon={History} href={href.runs(undefined, { workflow: path })}>
          Earlier runs
        </LinkButton>
        <LinkButton variant="ghost" icon={Pencil} href={href.edit(path)}>
          Edit
        </LinkButton>
      </header>
      <div className="run-body">
        <div className="run-main">
          <div className="run-canvas">{graph && <Canvas graph={graph} />}</div>
        </div>
        <aside className="run-panel stack" aria-label="Inputs">
          {graph?.description && <p className="muted">{graph.description}</p>}
          {graph && errors.length === 0 ? (
            <StartForm workflow={path} inputs={graph.inputs} earlier={earlier} />
          ) : (
            <>
              <h2>This workflow cannot run yet</h2>
              {errors.map(({ line, column, message, help }) => (
                <Banner key={`${line}:${column}:${message}`} tone="danger">
                  <p>
                    {line && `Line ${line}: `}
                    <Message text={message} />
                  </p>
                  <p className="muted">
                    <Message text={help} />
                  </p>
                </Banner>
              ))}
              <LinkButton variant="primary" icon={Pencil} href={href.edit(path)}>
                Mend it in the editor
              </LinkButton>
            </>
          )}
        </aside>
      </div>
    </div>
  );
}

/** `from` names a run whose inputs fill the form. */
function Start({ path, from }: { path: string; from: string | null }) {
  const load = () => Promise.all([api.check(path), from ? api.getRunWorkflow(from) : undefined]);
  const { data, error, reload } = useLoad(load, [path, from]);
  if (!data) return <Unloaded error={error} retry={reload} />;
  const [checked, earlier] = data;
  return <Prepared path={path} checked={checked} earlier={isObject(earlier?.input) ? earlier.input : {}} />;
}

export function StartScreen({ route: { id, query } }: { route: Route }) {
  return id ? <Start path={id} from={query.get("from")} /> : <Picker />;
}
