import { FileClock, Play, Plus, SearchX, Workflow as WorkflowIcon } from "lucide-react";
import { useState } from "react";
import { api, type Workflow } from "../api";
import { count } from "../runs/format";
import { href } from "../shell/route";
import { Badge, Button, Empty, LinkButton, Page, Unloaded, useLoad } from "../ui";
import { NewFileDialog } from "./dialogs";
import { draftedPaths } from "./drafts";
import { Verdict } from "./notices";

const TEMPLATES = [
  { title: "Blank", about: "An empty canvas.", text: "nodes: {}\n" },
  {
    title: "Prompt",
    about: "One call of a model.",
    text: 'inputs:\n  query: string\nnodes:\n  answer:\n    llm:\n      prompt: "{{ input.query }}"\noutputs:\n  text: "{{ answer.text }}"\n',
  },
  {
    title: "Draft and approve",
    about: "A model writes until a person agrees.",
    text: `inputs:
  query: string
nodes:
  draft:
    llm:
      prompt: "{{ input.query }}"
    next: approve
  approve:
    ask:
      prompt: "Is this good? {{ draft.text }}"
      options: ["yes", "no"]
    next:
      - exit if approve.answer == "yes"
      - draft
outputs:
  text: "{{ draft.text }}"
`,
  },
] as const;

function NewWorkflow({ onClose }: { onClose(): void }) {
  const [text, setText] = useState<string>(TEMPLATES[0].text);
  return (
    <NewFileDialog title="New workflow" suggested="" text={text} onClose={onClose}>
      <div className="entries">
        {TEMPLATES.map((template) => (
          <label key={template.title} className="template row">
            <input
              type="radio"
              name="template"
              checked={template.text === text}
              onChange={() => setText(template.text)}
            />
            <strong>{template.title}</strong>
            <span className="muted">{template.about}</span>
          </label>
        ))}
      </div>
    </NewFileDialog>
  );
}

function WorkflowCard({ workflow, isDrafted }: { workflow: Workflow; isDrafted: boolean }) {
  const { path, name, format, description, inputs, errors, warnings } = workflow;
  return (
    <article className="card workflow">
      <header className="row">
        <span className="empty-icon">
          <WorkflowIcon size={18} />
        </span>
        <div className="grow">
          <h2 className="truncate">
            <a href={href.edit(path)}>{name}</a>
          </h2>
          <p className="hint truncate">{path}</p>
        </div>
      </header>
      <p className="muted clamp">{description}</p>
      <footer className="row">
        <Badge>{count(Object.keys(inputs.properties ?? {}).length, "input")}</Badge>
        {format !== "workflow" && <Badge tone="info">{format.replace("_", " ")}</Badge>}
        {errors + warnings > 0 && <Verdict errors={errors} warnings={warnings} />}
        {isDrafted && <Badge tone="accent">Unsaved</Badge>}
        <span className="grow" />
        {errors === 0 && (
          <LinkButton small icon={Play} aria-label={`Run ${name}`} href={href.start(path)}>
            Run
          </LinkButton>
        )}
      </footer>
    </article>
  );
}

export function WorkflowsScreen() {
  const { data, error, reload } = useLoad(api.listWorkflows, [], 4000);
  const [sought, setSought] = useState("");
  const [isCreating, setCreating] = useState(false);
  if (!data) return <Unloaded error={error} retry={reload} />;

  const { folder, workflows } = data;
  const drafted = draftedPaths(folder);
  const orphans = drafted.filter((path) => !workflows.some((workflow) => workflow.path === path));
  const found = workflows.filter(({ path, name, description }) =>
    `${path} ${name} ${description}`.toLowerCase().includes(sought.toLowerCase()),
  );
  const create = (
    <Button variant="primary" icon={Plus} onClick={() => setCreating(true)}>
      New workflow
    </Button>
  );
  const search = (
    <div>
      <input
        type="search"
        aria-label="Search"
        placeholder="Search"
        value={sought}
        onChange={({ target }) => setSought(target.value)}
      />
    </div>
  );
  return (
    <Page
      title="Workflows"
      subtitle={folder}
      actions={
        workflows.length > 0 && (
          <>
            {search}
            {create}
          </>
        )
      }
    >
      {orphans.map((path) => (
        <a key={path} className="row" href={href.edit(path)}>
          <FileClock size={15} />
          {path} is gone from the folder, but has unsaved changes
        </a>
      ))}
      {workflows.length === 0 && (
        <Empty icon={WorkflowIcon} title="No workflows in this folder yet" action={create}>
          A workflow is a plain YAML file. Draw one here, or put one in the folder and it will appear.
        </Empty>
      )}
      {workflows.length > 0 && found.length === 0 && <Empty icon={SearchX} title="No workflow matches" />}
      <div className="workflows">
        {found.map((workflow) => (
          <WorkflowCard key={workflow.path} workflow={workflow} isDrafted={drafted.includes(workflow.path)} />
        ))}
      </div>
      {isCreating && <NewWorkflow onClose={() => setCreating(false)} />}
    </Page>
  );
}
