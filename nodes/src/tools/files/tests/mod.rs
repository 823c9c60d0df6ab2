mod changing;
mod code;
mod confinement;
mod finding;
mod reading;

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use wf_dsl::Value;
use wf_engine::{Call, Failure, FailureKind};

use super::tools;
use crate::tools::{Tool, ToolOutput, ToolRequest};

/// A temporary folder, whose `ws` is the workspace.
struct Shed {
    folder: tempfile::TempDir,
    options: Json,
    call: Call,
}

fn tool(name: &str) -> Arc<dyn Tool> {
    tools().into_iter().find(|tool| tool.signature().name == name).unwrap()
}

impl Shed {
    fn with(files: &[(&str, &str)]) -> Shed {
        let folder = tempfile::tempdir().unwrap();
        let shed = Shed { call: Call::alone(folder.path()), folder, options: json!({}) };
        files.iter().for_each(|(path, content)| shed.put(path, content));
        shed
    }

    fn options(self, options: Json) -> Shed {
        Shed { options, ..self }
    }

    fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("../") {
            Some(outside) => self.folder.path().join(outside),
            None => self.folder.path().join("ws").join(path),
        }
    }

    fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), content).unwrap();
    }

    fn get(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap()
    }

    fn request(&self, arguments: &Json) -> ToolRequest {
        let (arguments, options) = (Value::encode(arguments).unwrap(), Value::encode(&self.options).unwrap());
        ToolRequest { arguments, options, workspace: self.folder.path().join("ws"), sandbox: Value::Null }
    }

    fn try_to(&self, name: &str, arguments: &Json) -> Result<ToolOutput, Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        runtime.block_on(tool(name).call(self.request(arguments), &self.call))
    }

    #[track_caller]
    fn text(&self, name: &str, arguments: Json) -> String {
        self.try_to(name, &arguments).unwrap().text
    }

    #[track_caller]
    fn data(&self, name: &str, arguments: Json) -> Json {
        self.try_to(name, &arguments).unwrap().data.decode().unwrap()
    }

    #[track_caller]
    fn refuses(&self, name: &str, arguments: Json, words: &str) {
        let failure = self.try_to(name, &arguments).expect_err(&format!("{name} took {arguments}"));
        assert_eq!(failure.kind, FailureKind::Tool);
        assert!(failure.message.contains(words), "{name} {arguments}: {failure}");
    }

    #[track_caller]
    fn every_tool_refuses(&self, path: &str, words: &str) {
        tools().iter().for_each(|tool| self.refuses(&tool.signature().name, for_any_tool(path), words));
    }
}

fn for_any_tool(path: &str) -> Json {
    json!({"path": path, "content": "x", "old_string": "kept", "new_string": "x", "pattern": "k"})
}

#[test]
fn signatures_say_which_tools_write_and_name_no_other_tool() {
    let signatures: Vec<_> = tools().iter().map(|tool| tool.signature()).collect();
    let writers: Vec<&str> = signatures.iter().filter(|tool| tool.writes).map(|tool| tool.name.as_str()).collect();
    assert_eq!(writers, ["write_file", "edit_file", "create_directory", "delete_file_or_dir"]);
    for tool in &signatures {
        assert!(tool.options.keys.iter().any(|key| key.name == "ignore"));
        assert!(tool.spellings.contains(&("file_path", "path")));
        let parameters = tool.parameters.field("properties").fields().iter();
        let told: String = parameters.map(|(_, parameter)| parameter.field("description").to_string()).collect();
        let told = told + &tool.description;
        assert!(signatures.iter().all(|other| !told.contains(&other.name)), "{told}");
    }
}

#[test]
fn bad_arguments_are_named() {
    let shed = Shed::with(&[("a.txt", "one")]);
    for name in ["read_file", "write_file", "edit_file", "create_directory", "delete_file_or_dir"] {
        shed.refuses(name, json!("a.txt"), "`path` is missing");
        shed.refuses(name, json!({"path": ""}), "`path` is missing");
        shed.refuses(name, json!({"path": {"a": 1}}), "`path` must be text");
    }
    shed.refuses("write_file", json!({"path": "a.txt"}), "`content` is missing");
    shed.refuses("edit_file", json!({"path": "a.txt", "old_string": "one"}), "`new_string` is missing");
    shed.refuses("edit_file", json!({"path": "a.txt", "old_string": "", "new_string": "x"}), "`old_string`");
    shed.refuses("read_file", json!({"path": "a.txt", "offset": -1}), "`offset` must be a whole number");
    shed.refuses("read_file", json!({"paths": [null]}), "`paths` must be a list of texts");
    shed.refuses("read_file", json!({"path": "a\0b"}), "cannot be used");
    shed.refuses("read_file", json!({"path": "a/".repeat(3000)}), "too long");
    shed.refuses("grep", json!({"pattern": "f("}), "not a valid regular expression: unclosed group");
    shed.refuses("grep", json!({"pattern": r"\w{9999}"}), "`pattern` is too large");
    shed.refuses("glob", json!({"pattern": "[a"}), "not a valid glob");
    shed.refuses("glob", json!({"pattern": "{a,".repeat(200) + &"}".repeat(200)}), "not a valid glob");
    assert_eq!(shed.get("a.txt"), "one");
}
