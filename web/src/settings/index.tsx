import "./settings.css";
import { KeyRound, Pencil, Plus, Trash2, Zap } from "lucide-react";
import { useState } from "react";
import { api, type Model, type Provider, type Settings } from "../api";
import { Badge, Banner, Button, Dialog, Fault, Message, Page, Unloaded, useAction, useLoad } from "../ui";
import { ModelDialog } from "./ModelDialog";

const Monogram = ({ title }: { title: string }) => (
  <span className="monogram" aria-hidden>
    {[...title][0]?.toUpperCase()}
  </span>
);

function ModelCard({
  settings,
  model,
  onEdit,
  onChanged,
}: {
  settings: Settings;
  model: Model;
  onEdit(): void;
  onChanged(): void;
}) {
  const { name, price } = model;
  const [trial, setTrial] = useState<{ ok: boolean; message: string }>();
  const [isRemoving, setRemoving] = useState(false);
  const { isBusy, fault, act } = useAction();
  const provider = settings.providers.find((known) => known.name === model.provider);
  const isDefault = settings.default_model === name;
  const facts = [model.model, provider?.title, model.base_url, price && `$${price.input} in, $${price.output} out`];
  function tryIt() {
    setTrial(undefined);
    return api.tryModel(name).then(setTrial);
  }
  function remove() {
    setRemoving(false);
    return api.removeModel(name).then(onChanged);
  }
  return (
    <section className="card stack" aria-label={name}>
      <div className="row model-head">
        <Monogram title={provider?.title ?? name} />
        <div className="grow">
          <div className="row">
            <h3 className="truncate">{name}</h3>
            {isDefault && <Badge tone="accent">default</Badge>}
            <Badge tone={model.has_key ? "ok" : "neutral"}>
              <KeyRound size={11} />
              {model.has_key ? "key set" : "no key"}
            </Badge>
          </div>
          <p className="hint truncate">{facts.filter(Boolean).join(" · ") || "At the default endpoint"}</p>
        </div>
        {!isDefault && !settings.default_is_fixed && (
          <Button
            variant="ghost"
            disabled={isBusy}
            onClick={() => act(() => api.setDefaultModel(name).then(onChanged))}
          >
            Make default
          </Button>
        )}
        <Button icon={Zap} disabled={isBusy} onClick={() => act(tryIt)}>
          {isBusy ? "Wait…" : "Try"}
        </Button>
        <Button
          variant="ghost"
          icon={Pencil}
          label="Edit"
          onClick={() => {
            setTrial(undefined);
            onEdit();
          }}
        />
        <Button variant="ghost" icon={Trash2} label="Remove" onClick={() => setRemoving(true)} />
      </div>
      {trial && (
        <Banner tone={trial.ok ? "ok" : "danger"}>
          {trial.ok ? `It answers: ${trial.message}` : <Message text={trial.message} />}
        </Banner>
      )}
      <Fault text={fault} />
      {isRemoving && (
        <Dialog
          title={`Remove ${name}?`}
          onClose={() => setRemoving(false)}
          onSubmit={() => act(remove)}
          actions={
            <>
              <Button onClick={() => setRemoving(false)}>Keep it</Button>
              <Button type="submit" variant="danger">
                Remove the model
              </Button>
            </>
          }
        >
          <p>
            Its settings are taken out of <code>wf.toml</code>. Workflows that name it will need another model.
          </p>
        </Dialog>
      )}
    </section>
  );
}

export function SettingsScreen() {
  const { data: settings, error, reload } = useLoad(api.getSettings, []);
  const [editing, setEditing] = useState<{ model?: Model; provider?: Provider }>();
  if (!settings) return <Unloaded error={error} retry={reload} />;
  const { models, providers, default_model, default_is_fixed } = settings;
  return (
    <Page
      title="Settings"
      subtitle={
        <>
          Models are kept in <code>wf.toml</code> and their keys in <code>.env</code>, so the command line uses them
          too.
        </>
      }
    >
      {default_model && !models.some(({ name }) => name === default_model && !default_is_fixed) && (
        <Banner>
          The default model is <code>{default_model}</code>
          {default_is_fixed && (
            <>
              , as <code>WF_MODEL</code> says
            </>
          )}
          .
        </Banner>
      )}
      {!default_model && (
        <Banner tone="warn">
          There is no default model.{" "}
          {models.length > 0 ? "Make one of these the default." : "The first that you add becomes it."}
        </Banner>
      )}
      {models.length > 0 && (
        <div className="stack">
          <h2>Models</h2>
          {models.map((model) => (
            <ModelCard
              key={model.name}
              settings={settings}
              model={model}
              onEdit={() => setEditing({ model })}
              onChanged={reload}
            />
          ))}
        </div>
      )}
      <div className="stack">
        <h2>Add a model</h2>
        <div className="providers">
          {[...providers, undefined].map((provider) => (
            <button
              key={provider?.name ?? ""}
              type="button"
              className="card row"
              onClick={() => setEditing({ provider })}
            >
              <Monogram title={provider?.title ?? "…"} />
              <span className="grow provider-name">
                <b className="truncate">{provider?.title ?? "Another server"}</b>
                <span className="hint truncate">
                  {provider
                    ? provider.has_key
                      ? `${provider.key_variable} is set`
                      : provider.base_url.split("/")[2]
                    : "With OpenAI's API"}
                </span>
              </span>
              <Plus size={16} className="muted" />
            </button>
          ))}
        </div>
      </div>
      {editing && (
        <ModelDialog
          settings={settings}
          {...editing}
          onClose={() => setEditing(undefined)}
          onSaved={() => {
            setEditing(undefined);
            reload();
          }}
        />
      )}
    </Page>
  );
}
