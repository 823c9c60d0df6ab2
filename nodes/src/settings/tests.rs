use std::fs;

use tempfile::{TempDir, tempdir};
use wf_dsl::object;

use super::*;

fn folder(files: &[(&str, &[u8])]) -> TempDir {
    let folder = tempdir().unwrap();
    for (name, bytes) in files {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

fn load(environment: &[(&str, &str)], folders: &[&TempDir]) -> Result<Settings, SettingsError> {
    let environment = environment.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
    Settings::load_under(environment, &folders.iter().map(|folder| folder.path()).collect::<Vec<_>>())
}

fn error_in(name: &str, text: &str) -> String {
    let folder = folder(&[(name, text.as_bytes())]);
    let error = load(&[], &[&folder]).unwrap_err().to_string();
    error.strip_prefix(folder.path().join(name).to_str().unwrap()).unwrap().to_owned()
}

#[test]
fn the_environment_wins_then_the_earlier_folder() {
    let first =
        folder(&[(".env", b"A=first\nB=first\nC="), ("wf.toml", b"model = 'one'\n[models.one]\nmodel = 'near'")]);
    let second = folder(&[
        (".env", b"B=second\nC=second"),
        ("wf.toml", b"model = 'two'\n[models.one]\nmodel = 'far'\n[models.two]"),
    ]);
    let settings = load(&[("A", "outer"), ("B", ""), ("D", "")], &[&first, &second]).unwrap();
    let values = ["A", "B", "C", "D"].map(|name| settings.var(name));
    assert_eq!(values.each_ref().map(Option::as_deref), [Some("outer"), Some("first"), Some("second"), None]);
    assert_eq!(settings.default_model().unwrap(), "one");
    assert_eq!(settings.model("one").unwrap().model.as_deref(), Some("near"));
    assert_eq!(settings.model("two").unwrap().model.as_deref(), Some("two"));
    assert_eq!(load(&[("WF_MODEL", "three")], &[&first]).unwrap().default_model().unwrap(), "three");
}

#[test]
fn loading_reads_the_environment_and_leaves_it_alone() {
    let settings = Settings::load(&[folder(&[(".env", b"WF_ONLY_IN_THE_FILE=1")]).path()]).unwrap();
    assert_eq!(settings.var("PATH"), std::env::var("PATH").ok());
    assert_eq!(settings.var("WF_ONLY_IN_THE_FILE").unwrap(), "1");
    assert!(std::env::var("WF_ONLY_IN_THE_FILE").is_err());
}

#[test]
fn files_saved_on_windows_read_as_clean_ones() {
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let saved = folder(&[
            (".env", &encode("\u{feff}A=é\r\nB=\"x\r\ny\"\r\n")),
            ("wf.toml", &encode("\u{feff}model = '模型'\r\n")),
        ]);
        let settings = load(&[], &[&saved]).unwrap();
        let read = [settings.var("A"), settings.var("B"), settings.default_model()].map(Option::unwrap);
        assert_eq!(read, ["é", "x\ny", "模型"]);
    }
}

#[test]
fn a_folder_named_dot_env_is_no_settings_file() {
    let project = folder(&[]);
    fs::create_dir(project.path().join(".env")).unwrap();
    assert_eq!(load(&[], &[&project]).unwrap().var("A"), None);
}

#[test]
fn dot_env_values_arrive_as_written() {
    for (text, value) in [
        ("export A = b ", "b"),
        ("export\tA=b\nexportA=c", "b"),
        ("# it's a note\n\nA=My App # why", "My App"),
        ("A=pa$$word#1", "pa$$word#1"),
        ("A=it's", "it's"),
        (r"A=C:\tools\new", r"C:\tools\new"),
        (r#"A="say \"hi\"\n\d" # note"#, "say \"hi\"\n\\d"),
        (r"A='${B} \n # x'", r"${B} \n # x"),
        ("B=b\nOUTER=inner\nA=${B}/${OUTER}/${NONE:-d}/${", "b/outer/d/${"),
        (r"A='it\'s \'b\''", "it's 'b'"),
        ("A='C:\\bin\\' # note\nB='b'", r"C:\bin\"),
        ("A=b\nA\nexport B_2 # later\r\nC", "b"),
        ("'A'=b", "b"),
        ("A=old\nA=a=b", "a=b"),
        ("A=\nB=b", ""),
        ("A= # none\nB=b", ""),
    ] {
        let variables = dotenv::parse(text, |name| (name == "OUTER").then(|| "outer".to_owned())).unwrap();
        assert_eq!(variables["A"], value, "{text}");
    }
}

#[test]
fn dot_env_errors_name_the_line_and_no_value() {
    assert_eq!(error_in(".env", "A='x\ny'\n\nsk-pasted\nB=1"), ":4: expected `NAME=value`, or a `#` comment");
    assert_eq!(error_in(".env", "A=1\nB=\"sk-open\nC=2"), ":2: a quote opens here and is never closed");
    assert!(error_in(".env", "B='sk'-more").starts_with(":1: text follows the closing quote"));
    let doubling = format!("A=x\n{}", "A=${A}${A}\n".repeat(60));
    assert_eq!(error_in(".env", &doubling), ":22: this value grows past the limit of 1 MB");
}

#[test]
fn a_named_model_has_its_price_and_extra_fields() {
    let toml =
        "[models.'qwen3.5']\nprice = { input = 1, output = 2.5 }\nextra = { k = 0x10, o = { l = [true, 1_0.5] } }";
    let settings = Settings::new([("A", "a")], toml).unwrap();
    let model = settings.model("qwen3.5").unwrap();
    assert_eq!(model.price, Some(Prices { input: 1.0, output: 2.5, cache_read: None, cache_write: None }));
    assert_eq!(model.extra, object! {"k": 16, "o": object! {"l": vec![true.into(), 10.5.into()]}});
}

#[test]
fn toml_errors_name_the_line_and_the_mend_but_no_key() {
    for (text, start) in [
        ("\nmodle = 'a'", ":2: unknown key `modle`; did you mean `model`?"),
        ("[models.a]\n\napikey = 'sk-12345678'", ":3: unknown key `apikey`; did you mean `api_key`?"),
        ("[models.a]\napi_key = sk-12345678", ":2: this is not valid TOML"),
        ("[models.a]\napi_key = 'sk-12345678", ":2: this is not valid TOML"),
        ("[models.a]\napi_key = 12345678", ":2: `api_key` must be text"),
        ("[models.a]\napi_key_env = 'sk-12345678'", ":2: `api_key_env` takes the name of a variable"),
        ("[models.a]\napi_key_env = 'gsk_12345678abcdefghijklmnopqrstuvwxyz'", ":2: `api_key_env` takes the name"),
        ("[models]\napi_key = 'sk-12345678'", ":2: a model's settings go under a heading"),
        ("[models.gpt-4.1]", ":1: a name with a dot needs quotes: `[models.\"gpt-4.1\"]`"),
        ("[models.a]\nprice = { input = 1 }", ":2: `price` needs `input` and `output`: `output`"),
        ("[models.a]\nprice = { input = -1, output = 1 }", ":2: `price` needs `input` and `output`: `input`"),
        ("[models.a]\nprice = { input = nan, output = 1 }", ":2: this number is out of range"),
        ("[models.a]\nprovider = 'antropic'", ":2: unknown `provider`; did you mean `anthropic`?"),
        ("[models.a]\napi_key_env = ['A', 'sk-12345678']", ":2: `api_key_env` takes the name"),
        ("[models.a]\nfallback = [{ api_key = 'sk-12345678' }]", ":2: `fallback` takes the names of models"),
        ("[models.a]\nfallback_policy = 'stay'", ":2: `fallback_policy` must be"),
        ("[models.a]\ntimeout = 0", ":2: `timeout` must be seconds above 0"),
        ("[models.a]\nextra = 'sk-12345678'", ":2: `extra` must be a table"),
        (&format!("model = {}", "[".repeat(100_000)), ":1: this is not valid TOML"),
    ] {
        let error = error_in("wf.toml", text);
        assert!(error.starts_with(start) && !error.contains("12345678"), "{error}");
    }
}

#[test]
fn keys_are_those_named_like_one_or_used_as_one() {
    let project = folder(&[
        (
            ".env",
            b"OPENAI_API_KEY=overridden-key\nPGPASSWORD=database-password\nPASS=named-by-a-model\nCITY=Copenhagen",
        ),
        ("wf.toml", b"[models.a]\napi_key = 'written-key'\n[models.b]\napi_key_env = 'PASS'"),
    ]);
    let environment = [
        ("OPENAI_API_KEY", "ollama"),
        ("PG_PASSWORD", "postgres"),
        ("SORT_KEY", "created_at"),
        ("gh_token", "lower-case-name\n"),
        ("APP_SECRET", "written-key"),
    ];
    let settings = load(&environment, &[&project]).unwrap();
    let expected = ["database-password", "lower-case-name", "named-by-a-model", "overridden-key", "written-key"];
    assert_eq!(settings.keys(), expected);
    assert_eq!(format!("{settings:?}"), r#"Settings { models: ["a", "b"], .. }"#);
}

#[test]
fn dot_env_takes_any_line_ends() {
    for end in ["\n", "\r\n", "\r"] {
        let variables = dotenv::parse(&["# note", "A=1", "B='2'", "C=3"].join(end), |_| None).unwrap();
        assert_eq!(["A", "B", "C"].map(|name| variables[name].as_str()), ["1", "2", "3"]);
    }
}
