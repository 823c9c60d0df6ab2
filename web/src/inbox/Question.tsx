import { Clock, Hand, TriangleAlert } from "lucide-react";
import { type ReactNode, useState } from "react";
import { api, asText, isObject, type Json, type JsonObject, parseJson, type Waiting } from "../api";
import { duration } from "../runs/format";
import { askingAgain, Badge, Button, Fault, Field, Form, MaskChecks, SchemaForm, useAction, withoutMasks } from "../ui";
import { answerSchema } from "./answerSchema";
import { Prompt } from "./Prompt";

/** Answers that are being typed. A question leaves the lists for a moment whenever its run is resumed. */
const drafts = new Map<string, JsonObject>();

interface Answering {
  /** Its key among the drafts. */
  draft: string;
  waiting: Waiting;
  send(answer: Json): void;
}

function Options({ waiting, send }: Answering) {
  return (
    <div className="row question-options">
      {waiting.options?.map((option) => (
        <Button key={option} variant={option === waiting.default ? "primary" : "plain"} onClick={() => send(option)}>
          {option}
        </Button>
      ))}
    </div>
  );
}

function Doubt({ send }: Answering) {
  const [reply, setReply] = useState("");
  const { fault, act } = useAction();
  async function sendReply() {
    const parsed = parseJson(reply);
    // The server would read `1` as the first option, and repeat the write.
    if (!isObject(parsed) && !Array.isArray(parsed)) throw new Error("the reply must be an object or a list");
    send(parsed);
  }
  return (
    <>
      <div className="row question-options">
        <Button onClick={() => send("redo")}>Do it again</Button>
        <Button onClick={() => send("done")}>Treat it as done</Button>
        <Button variant="danger" onClick={() => send("fail")}>
          Fail the node
        </Button>
      </div>
      <details className="more-fields">
        <summary>It is done, and I know its reply</summary>
        <Form onSubmit={() => act(sendReply)}>
          <Field label="Reply" hint="An object or a list, in JSON.">
            {(id) => (
              <textarea
                id={id}
                className="mono"
                required
                value={reply}
                onChange={({ target }) => setReply(target.value)}
              />
            )}
          </Field>
          <div>
            <Button type="submit">Go on with this reply</Button>
          </div>
          <Fault text={fault} />
        </Form>
      </details>
    </>
  );
}

function Typed({ draft, waiting, send }: Answering) {
  const preset = waiting.default ?? undefined;
  const schema = answerSchema(waiting.schema, preset);
  const hasFields = Object.keys(schema.properties ?? {}).length > 0;
  const first = hasFields ? preset : preset !== undefined && { answer: preset };
  const stored = isObject(first) ? first : {};
  const [value, show] = useState<JsonObject>(() => drafts.get(draft) ?? withoutMasks(stored));
  function setValue(typed: JsonObject) {
    drafts.set(draft, typed);
    show(typed);
  }
  const isPlainText = !waiting.schema && schema.type === "string";
  return (
    <Form onSubmit={() => send(hasFields ? value : (value.answer ?? ""))}>
      {isPlainText ? (
        // An empty answer would take the default, which was just deleted.
        <textarea
          aria-label="Answer"
          placeholder="Your answer"
          required={!!preset}
          value={asText(value.answer ?? "")}
          onChange={({ target }) => setValue({ answer: target.value })}
        />
      ) : (
        <SchemaForm
          schema={askingAgain(hasFields ? schema : { properties: { answer: schema }, required: ["answer"] }, stored)}
          value={value}
          onChange={setValue}
        />
      )}
      <MaskChecks stored={stored} value={value} />
      <div className="row">
        <Button type="submit" variant="primary">
          Send the answer
        </Button>
        <span className="hint">Ctrl+Enter</span>
      </div>
    </Form>
  );
}

interface Props {
  run: string;
  waiting: Waiting;
  /** Where it comes from, if the page does not say. */
  origin?: ReactNode;
  onAnswered?(): void;
}

export function Question({ run, waiting, origin, onAnswered }: Props) {
  const { isBusy, fault, act } = useAction();
  const { in_doubt, deadline, node, options } = waiting;
  const Answer = in_doubt ? Doubt : options?.length ? Options : Typed;
  const draft = `${run} ${waiting.id} ${waiting.address}`;
  async function send(answer: Json) {
    await api.answer(run, answer, waiting.id);
    drafts.delete(draft);
    onAnswered?.();
  }

  const left = deadline === undefined ? undefined : deadline - Date.now();
  return (
    <section className={`question stack tone-${in_doubt ? "danger" : "warn"}`} aria-label={`Question of ${node}`}>
      <header className="row">
        <span className="question-icon">{in_doubt ? <TriangleAlert size={15} /> : <Hand size={15} />}</span>
        <h3 className="truncate">{node}</h3>
        {in_doubt && <Badge tone="danger">write in doubt</Badge>}
        {left !== undefined && (
          <Badge tone="warn">
            <Clock size={12} />
            {left > 0 ? `${duration(left)} left` : "past its deadline"}
          </Badge>
        )}
        <span className="grow truncate hint question-origin">{origin}</span>
      </header>
      <Prompt waiting={waiting} />
      <div className="stack question-answer" aria-busy={isBusy}>
        <Answer draft={draft} waiting={waiting} send={(answer) => act(() => send(answer))} />
      </div>
      <Fault text={fault} />
    </section>
  );
}
