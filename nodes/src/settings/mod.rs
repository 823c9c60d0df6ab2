//! What the user has set outside a workflow: the environment, `.env` and `wf.toml`.

mod dotenv;
mod model;
mod temporal;
#[cfg(test)]
mod tests;
mod toml_file;
mod web;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use indexmap::IndexMap;
use wf_dsl::catalogue::PluginSettings;
use wf_dsl::files::{Disk, Files};
pub(crate) use wf_dsl::keys::is_worth_masking;

use crate::mcp::settings::{DEFAULT_FILE, ServerSettings, json_servers};
use crate::outside::AgentSettings;
use crate::plugins::settings::Binding;
pub(crate) use model::{Key, ModelSettings, Prices, Rate, only_keys, table, text};
pub use temporal::TemporalSettings;
pub(crate) use web::WebSetting;

#[derive(Default)]
pub struct Settings {
    /// The environment, then each `.env`. The first to give a name a value wins.
    variables: Vec<HashMap<String, String>>,
    /// Each `wf.toml`. The first to set the default model, or to define a model, a plugin or a server, wins.
    files: Vec<TomlFile>,
    /// Where a `.mcp.json` may be. Other programs share it, so its faults stop only a run that needs it.
    pub(crate) server_files: Vec<PathBuf>,
}

#[derive(Default)]
struct TomlFile {
    model: Option<String>,
    utility_model: Option<String>,
    models: IndexMap<String, ModelSettings>,
    plugins: IndexMap<String, Binding>,
    servers: IndexMap<String, ServerSettings>,
    agents: IndexMap<String, AgentSettings>,
    web: wf_dsl::Value,
    temporal: Option<TemporalSettings>,
    folder: PathBuf,
}

/// No message holds a value from the file, which may be a key.
#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("cannot read {}: {reason}", path.display())]
    Unreadable { path: PathBuf, reason: io::Error },
    #[error("{}:{line}: {message}", path.display())]
    Invalid { path: PathBuf, line: usize, message: String },
}

/// What is wrong at a byte of a file.
#[derive(Debug)]
pub(crate) struct Flaw {
    offset: usize,
    pub(crate) message: String,
}

impl Flaw {
    fn in_file(self, path: PathBuf, text: &str) -> SettingsError {
        let line = text.bytes().take(self.offset).filter(|byte| *byte == b'\n').count() + 1;
        SettingsError::Invalid { path, line, message: self.message }
    }
}

impl Settings {
    /// Reads the environment, then `.env` and `wf.toml` in each folder. An earlier folder wins.
    pub fn load(folders: &[&Path]) -> Result<Settings, SettingsError> {
        let environment =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Settings::load_under(environment.collect(), folders)
    }

    /// Settings from these variables and this text of a `wf.toml`, and nothing else.
    pub fn new<N: Into<String>, V: Into<String>>(
        variables: impl IntoIterator<Item = (N, V)>,
        toml: &str,
    ) -> Result<Settings, SettingsError> {
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        let file = toml_file::parse(toml).map_err(|flaw| flaw.in_file("wf.toml".into(), toml))?;
        Ok(Settings { variables: vec![variables], files: vec![file], ..Settings::default() })
    }

    fn load_under(environment: HashMap<String, String>, folders: &[&Path]) -> Result<Settings, SettingsError> {
        let mut settings = Settings { variables: vec![environment], ..Settings::default() };
        for folder in folders {
            let variables = read(folder.join(".env"), |text| dotenv::parse(text, |name| settings.var(name)))?;
            settings.variables.extend(variables);
            settings.server_files.push(folder.join(DEFAULT_FILE));
            let file = read(folder.join("wf.toml"), toml_file::parse)?;
            settings.files.extend(file.map(|file| TomlFile { folder: folder.to_path_buf(), ..file }));
        }
        Ok(settings)
    }

    /// A variable of the environment, or else of `.env`. An empty one is missing.
    pub fn var(&self, name: &str) -> Option<String> {
        self.variables.iter().filter_map(|layer| layer.get(name)).find(|value| !value.is_empty()).cloned()
    }

    /// The values to mask from the start of a run, those that another setting overrides included.
    pub fn keys(&self) -> Vec<String> {
        let holds_a_key = |(name, value): &(&String, &String)| {
            let upper = name.to_ascii_uppercase();
            // `SORT_KEY=created_at` is no key, and masking it would change data.
            let may_be_a_word = value.trim().len() < 15 && !value.contains(|letter: char| letter.is_ascii_digit());
            ["API_KEY", "API_KEYS", "SERPER_KEY_ID"].iter().any(|end| upper.ends_with(end))
                || wf_dsl::keys::names_a_secret_variable(name) && !may_be_a_word
                || self.models().any(|model| model.api_key_env.contains(name))
        };
        let in_variables = self.variables.iter().flatten().filter(holds_a_key).map(|(_, key)| key);
        let in_files = self.models().filter_map(|model| match &model.api_key {
            Some(Key::Written(key)) => Some(key),
            Some(Key::InFile { .. }) | None => None,
        });
        let keys: BTreeSet<&str> = in_variables.chain(in_files).map(|key| key.trim()).collect();
        keys.into_iter().filter(|key| is_worth_masking(key)).map(str::to_owned).collect()
    }

    pub fn default_model(&self) -> Option<String> {
        self.var("WF_MODEL").or_else(|| self.files.iter().find_map(|file| file.model.clone()))
    }

    /// The model for summaries and other chores, if one is set.
    pub fn utility_model(&self) -> Option<String> {
        self.var("WF_UTILITY_MODEL").or_else(|| self.files.iter().find_map(|file| file.utility_model.clone()))
    }

    /// The tokens that the model with this name, or else one with this id, takes at most.
    pub fn context_window(&self, name: &str) -> Option<u64> {
        self.models_like(name, name).find_map(|model| model.context_window)
    }

    pub(crate) fn model(&self, name: &str) -> Option<&ModelSettings> {
        self.files.iter().find_map(|file| file.models.get(name))
    }

    /// Those of every file, the overridden ones included.
    fn models(&self) -> impl Iterator<Item = &ModelSettings> {
        self.files.iter().flat_map(|file| file.models.values())
    }

    /// The model with this name, and then those with this id.
    fn models_like<'a>(&'a self, name: &str, id: &'a str) -> impl Iterator<Item = &'a ModelSettings> {
        self.model(name).into_iter().chain(self.models().filter(move |model| model.model.as_deref() == Some(id)))
    }

    pub(crate) fn plugins(&self) -> PluginSettings {
        let mut plugins = PluginSettings::default();
        for path in &self.server_files {
            match json_servers(path) {
                Ok(servers) => {
                    plugins.servers.extend(servers.iter().flatten().map(|(name, _)| (name.to_string(), Vec::new())))
                }
                Err(fault) => plugins.unread_servers = Some(fault),
            }
        }
        for TomlFile { plugins: bindings, servers, folder, .. } in self.files.iter().rev() {
            plugins.bindings.extend(bindings.iter().map(|(name, binding)| (name.clone(), binding.settings(folder))));
            plugins.servers.extend(servers.iter().map(|(name, server)| (name.clone(), server.tools.clone())));
        }
        plugins
    }

    /// Each with its name, and the folder of its `wf.toml`.
    pub(crate) fn servers(&self) -> impl Iterator<Item = (&str, &ServerSettings, &Path)> {
        self.files.iter().flat_map(|file| file.servers.iter().map(|(name, server)| (&**name, server, &*file.folder)))
    }

    /// As [`Settings::servers`], of the outside agents.
    pub(crate) fn agents(&self) -> impl Iterator<Item = (&str, &AgentSettings, &Path)> {
        self.files.iter().flat_map(|file| file.agents.iter().map(|(name, agent)| (&**name, agent, &*file.folder)))
    }

    /// A key that is written out in a plugin's binding, by the name of the secret that stands for it.
    fn plugin_key(&self, secret: &str) -> Option<String> {
        let mut keys = self.files.iter().flat_map(|file| file.plugins.values()).flat_map(|binding| &binding.keys);
        keys.find(|(name, _)| name == secret).map(|(_, key)| key.clone())
    }

    /// The rate limits of the model with this name, or else of one with this id.
    pub(crate) fn rate_of(&self, name: &str, id: &str) -> Option<Rate> {
        self.models_like(name, id).map(|model| model.rate).find(|rate| *rate != Rate::default())
    }

    pub fn model_names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().flat_map(|file| file.models.keys()).map(String::as_str)
    }
}

/// It shows no value, since any may be a key.
impl fmt::Debug for Settings {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Settings").field("models", &self.model_names().collect::<Vec<_>>()).finish_non_exhaustive()
    }
}

/// Where runs and notes are kept: `WF_HOME` of the environment, or else `wf` in the user's data folder.
pub fn home() -> Option<PathBuf> {
    home_or(dirs::data_local_dir())
}

/// The same for what can be made again, which by default is in the user's cache.
pub(crate) fn cache_home() -> Option<PathBuf> {
    home_or(dirs::cache_dir())
}

fn home_or(usual: Option<PathBuf>) -> Option<PathBuf> {
    let chosen = std::env::var_os("WF_HOME").filter(|home| !home.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(usual?.join("wf")))
}

fn read<T>(path: PathBuf, parse: impl FnOnce(&str) -> Result<T, Flaw>) -> Result<Option<T>, SettingsError> {
    // A folder named `.env` is a Python environment.
    if !path.exists() || path.is_dir() {
        return Ok(None);
    }
    match Disk.read(&path) {
        Ok(text) => parse(&text).map(Some).map_err(|flaw| flaw.in_file(path, &text)),
        Err(reason) => Err(SettingsError::Unreadable { path, reason }),
    }
}

impl wf_engine::Environment for Settings {
    fn variable(&self, name: &str) -> Option<String> {
        self.var(name).or_else(|| self.plugin_key(name))
    }

    fn keys(&self) -> Vec<String> {
        Settings::keys(self)
    }

    fn key_in_file(&self, file: &Path, at: &[wf_dsl::Text]) -> Option<String> {
        let key = crate::model::key_in_file(file, at, "").ok()?;
        is_worth_masking(key.trim()).then(|| key.trim().to_owned())
    }
}
