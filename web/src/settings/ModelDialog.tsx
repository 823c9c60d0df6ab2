import { type ComponentProps, useState } from "react";
import { api, type Model, type Provider, type Settings } from "../api";
import { Button, Dialog, Fault, Field, useAction } from "../ui";

interface Props {
  settings: Settings;
  /** The model to change. With none, one is added. */
  model?: Model;
  /** The preset to start from. With none, it is a server at an address of its own. */
  provider?: Provider;
  onSaved(): void;
  onClose(): void;
}

export function ModelDialog({ settings, model, provider: preset, onSaved, onClose }: Props) {
  const [typed, setTyped] = useState({
    name: "",
    provider: model?.provider ?? preset?.name ?? "",
    model: model ? (model.model ?? model.name) : "",
    base_url: model?.base_url ?? "",
    key: "",
    input: String(model?.price?.input ?? ""),
    output: String(model?.price?.output ?? ""),
    context_window: String(model?.context_window ?? ""),
  });
  const [dropsKey, setDropsKey] = useState(false);
  const { isBusy, fault, act } = useAction();
  const bound = (field: keyof typeof typed) => ({
    value: typed[field],
    onChange: ({ target }: { target: { value: string } }) => setTyped({ ...typed, [field]: target.value }),
  });
  const input = (field: keyof typeof typed, props: ComponentProps<"input">) => (id: string) => (
    <input id={id} spellCheck={false} autoComplete="off" {...bound(field)} {...props} />
  );
  const provider = settings.providers.find(({ name }) => name === typed.provider);
  const hasPrice = !!(typed.input || typed.output);
  const keyInUse = model ? model.has_key : provider?.has_key && !typed.base_url;
  const keyHint = model
    ? "A key is set. Leave this empty to keep it."
    : `Leave this empty to use ${provider?.key_variable}, which is set.`;

  async function save() {
    const id = typed.model.trim();
    const name = model?.name ?? (typed.name.trim() || id);
    if (!model && settings.models.some((other) => other.name === name))
      throw new Error(`there is a model \`${name}\` already; give this one another name`);
    const saved = await api.setModel(name, {
      provider: typed.provider || null,
      model: id === name && !model?.model ? null : id,
      base_url: typed.base_url.trim() || null,
      price: hasPrice ? { input: Number(typed.input), output: Number(typed.output) } : null,
      context_window: typed.context_window ? Number(typed.context_window) : null,
      key: dropsKey ? null : typed.key.trim() || undefined,
    });
    if (!saved.default_model) await api.setDefaultModel(name);
    onSaved();
  }

  return (
    <Dialog
      title={model ? `Edit ${model.name}` : `Add a model${preset ? ` of ${preset.title}` : ""}`}
      onClose={onClose}
      onSubmit={() => act(save)}
      actions={
        <>
          <Button onClick={onClose}>Cancel</Button>
          <Button type="submit" variant="primary" disabled={isBusy}>
            Save
          </Button>
        </>
      }
    >
      <div className="field-pairs">
        <Field label="Model id" hint="As the provider writes it.">
          {input("model", { required: true })}
        </Field>
        {!model && (
          <Field label="Name" note="optional" hint="What workflows call it.">
            {input("name", { placeholder: typed.model })}
          </Field>
        )}
      </div>
      <Field label="Provider">
        {(id) => (
          <select id={id} {...bound("provider")}>
            <option value="">Any server with OpenAI's API</option>
            {settings.providers.map(({ name, title }) => (
              <option key={name} value={name}>
                {title}
              </option>
            ))}
          </select>
        )}
      </Field>
      <Field label="Base URL" note={provider || model ? "optional" : undefined}>
        {input("base_url", {
          type: "url",
          required: !provider && !model,
          placeholder: provider?.base_url ?? "http://localhost:8080/v1",
        })}
      </Field>
      <Field
        label="API key"
        hint={keyInUse ? keyHint : "It is written to .env in the folder, and never sent back to this page."}
      >
        {input("key", { type: "password", autoComplete: "new-password", disabled: dropsKey })}
      </Field>
      {model?.has_key && (
        <label className="row">
          <input type="checkbox" checked={dropsKey} onChange={({ target }) => setDropsKey(target.checked)} />
          Remove its key
        </label>
      )}
      <details className="more-fields" open={!!(model?.price || model?.context_window)}>
        <summary>Price and context window</summary>
        <div className="field-pairs">
          <Field label="Input price" hint="Of a million tokens.">
            {input("input", { type: "number", min: 0, step: "any", required: hasPrice })}
          </Field>
          <Field label="Output price" hint="Of a million tokens.">
            {input("output", { type: "number", min: 0, step: "any", required: hasPrice })}
          </Field>
          <Field label="Context window" hint="In tokens.">
            {input("context_window", { type: "number", min: 1 })}
          </Field>
        </div>
      </details>
      <Fault text={fault} />
    </Dialog>
  );
}
