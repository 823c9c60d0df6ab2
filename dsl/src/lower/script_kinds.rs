//! The kinds that a manifest and a script in `.agent/nodes/` add. A node of one is lowered to a `code` node.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::Lowering;
use crate::catalogue::Form;
use crate::document::{Entry, Tree};
use crate::expr::{Binding, Callee, Conversion};
use crate::files::{Files, beside};
use crate::inputs::Inputs;
use crate::plan::{Action, Node};
use crate::source::Span;
use crate::types::Type;
use crate::value::{Text, Value};

const FOLDER: &str = ".agent/nodes";
const MANIFEST_KEYS: [&str; 6] = ["description", "takes", "gives", "writes", "always_ask", "sandbox"];
/// By the script's extension, in order of preference.
const LANGUAGES: [(&str, &str); 3] = [("py", "python"), ("js", "javascript"), ("ts", "javascript")];

/// What the workflow being lowered can use.
#[derive(Default)]
pub(super) struct Known {
    /// Each kind's manifest, once a node has had a key that is not built in.
    manifests: Option<Rc<[(Text, PathBuf)]>>,
    /// Those that have been used. None for one that is broken.
    read: HashMap<Text, Option<Rc<ScriptKind>>>,
}

struct ScriptKind {
    manifest: Tree,
    description: Text,
    takes: Type,
    defaults: Vec<(Text, Value)>,
    /// Those of the `code` node, but for `with`.
    arguments: Vec<(Text, Binding)>,
}

/// The nearest folder's first.
fn manifests(workflow: &Path, files: &dyn Files) -> Vec<(Text, PathBuf)> {
    if let Some(stored) = files.stored() {
        let used = stored.kinds.get(&*workflow.to_string_lossy()).map(Value::fields).unwrap_or_default();
        return used.iter().map(|(name, path)| (name.clone(), path.to_string().into())).collect();
    }
    let folders = beside(&files.absolute(workflow), "").ancestors().count();
    let paths = (0..folders.max(1)).flat_map(|up| files.list(&beside(workflow, "../".repeat(up) + FOLDER)));
    let named = |path: PathBuf| {
        let is_manifest = path.extension().is_some_and(|extension| extension == "yaml" || extension == "yml");
        Some((Text::from(path.file_stem().filter(|_| is_manifest)?.to_str()?), path))
    };
    paths.filter_map(named).collect()
}

impl Lowering<'_, '_> {
    pub(super) fn script_kinds(&mut self) -> Rc<[(Text, PathBuf)]> {
        let (path, files) = (&self.plan.workflows[self.current.workflow].path, self.reader.files);
        self.current.script_kinds.manifests.get_or_insert_with(|| manifests(path, files).into()).clone()
    }

    pub(super) fn of_script(&mut self, Entry { key: name, key_span, value }: &Entry, node: &mut Node) -> Action {
        let Some(code) = self.reader.catalogue.kinds.iter().position(|kind| kind.name == "code") else {
            return Action::Route;
        };
        let span = if value.is_null() { *key_span } else { value.span };
        let mut with = self.mapping(value, name, format_args!("{name}: {{…}}")).to_vec();
        if !self.current.script_kinds.read.contains_key(name) {
            let read = self.read_script_kind(name, *key_span, code).map(Rc::new);
            self.current.script_kinds.read.insert(name.clone(), read);
        }
        let mut arguments = Vec::new();
        let mut takes = Type::mapping();
        if let Some(kind) = self.current.script_kinds.read.get(name).cloned().flatten() {
            for (key, default) in kind.defaults.iter().filter(|(key, _)| value.get(key).is_none()) {
                with.retain(|entry| entry.key != *key);
                with.push(Entry::new(key.clone(), Tree::of(span, default)));
            }
            node.sandbox = node.sandbox.take().or_else(|| self.sandbox(&kind.manifest).map(Box::new));
            (node.description, arguments, takes) =
                (kind.description.clone(), kind.arguments.clone(), kind.takes.clone());
        }
        let checked = Conversion::Arguments(Callee::ScriptKind(name.clone()), takes);
        arguments.push(("with".into(), self.fields(&Tree::map(span, with)).converted(checked)));
        node.has_effects = true;
        Action::Kind { kind: code, name: "code", arguments: Binding::object(span, arguments) }
    }

    /// Each script kind that is not broken: its name, its description, and the arguments that a node writes.
    pub(super) fn described_kinds(&mut self) -> Vec<(Text, Text, Type)> {
        let code = self.reader.catalogue.kinds.iter().position(|kind| kind.name == "code");
        let manifests = self.script_kinds();
        let describe = |(name, _): &(Text, PathBuf)| {
            let ScriptKind { description, mut takes, defaults, .. } =
                self.read_script_kind(name, Span::default(), code?)?;
            if let Type::Object(fields) = &mut takes {
                let known = std::sync::Arc::make_mut(fields).known.iter_mut();
                known
                    .filter(|(name, _)| defaults.iter().any(|(defaulted, _)| defaulted == *name))
                    .for_each(|(_, field)| *field = field.clone().optional());
            }
            Some((name.clone(), description, takes))
        };
        manifests.iter().filter_map(describe).collect()
    }

    fn read_script_kind(&mut self, name: &str, used_at: Span, code: usize) -> Option<ScriptKind> {
        let path = self.script_kinds().iter().find(|(kind, _)| **kind == *name)?.1.clone();
        let text = self.kept_file(&path, used_at)?;
        let manifest = crate::yaml::parse(text.as_str()?, text.span, &mut self.reader.diagnostics)?;
        let kinds = self.bundle.kinds.entry(self.plan.workflows[self.current.workflow].path.to_string_lossy().into());
        let kinds = kinds.or_default();
        *kinds = kinds.with(name, &*path.to_string_lossy());

        self.mapping(&manifest, name, "takes: {text: string}");
        self.reject_unknown_keys(&manifest, &format!("the manifest of `{name}`"), MANIFEST_KEYS.into_iter());
        let (takes, defaults) = match manifest.get("takes") {
            Some(takes) if takes.is_map() => {
                let inputs = Inputs(takes.entries().iter().map(|entry| self.input(entry)).collect());
                let defaults = inputs.0.iter().filter_map(|input| Some((input.name.clone(), input.default.clone()?)));
                (inputs.as_type(), defaults.collect())
            }
            Some(takes) => (self.argument_types(takes), Vec::new()),
            None => (Type::object::<Text>([]), Vec::new()),
        };
        let mut arguments = vec![("writes".into(), Binding::constant(manifest.span, self.flag(&manifest, "writes")))];
        if self.flag(&manifest, "always_ask") {
            arguments.push(("always_ask".into(), Binding::constant(manifest.span, true)));
        }
        if let Some(gives) = manifest.get("gives") {
            let described = self.written_type(gives);
            if described.fields().is_none() && !described.is_any() {
                self.error(gives.span, "`gives` must name the fields of the output", "write `gives: {total: int}`");
            }
            let bound = crate::expr::Bound::Describing(crate::schema::of_type(&described), described);
            arguments.push(("returns".into(), Binding { span: gives.span, bound }));
        }
        arguments.extend(self.script(&path, text.span.at(0..0), code));
        let description = self.plain_text(&manifest, "description").unwrap_or_default();
        Some(ScriptKind { manifest, description, takes, defaults, arguments })
    }

    /// The script beside a manifest, as the argument of a `code` node.
    fn script(&mut self, manifest: &Path, span: Span, code: usize) -> Option<(Text, Binding)> {
        let (files, catalogue) = (self.reader.files, self.reader.catalogue);
        let is_there = |path: &Path| !files.read(path).is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound);
        let mut scripts = LANGUAGES.iter().map(|(extension, language)| (manifest.with_extension(extension), *language));
        let Some((path, language)) = scripts.find(|(path, _)| is_there(path)) else {
            let [python, javascript] = ["py", "js"].map(|extension| manifest.with_extension(extension));
            let help = format!("define `main(args)` in `{}` or `{}`", python.display(), javascript.display());
            self.error(span, "this manifest has no script beside it", help);
            return None;
        };
        let Form::Keys(keys) = &catalogue.kinds.get(code)?.takes else { return None };
        let form = &keys.keys.iter().find(|key| key.name == language)?.form;
        let source = self.kept_file(&path, span)?;
        Some((language.into(), self.form(&source, language, form)))
    }
}
