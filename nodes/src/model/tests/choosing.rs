//! Which model, endpoint, key and price the settings give. Nothing here sends a request.

use super::*;

const TOML: &str = "
[models.fast]
model = 'mini'
base_url = 'https://fast.example/v1/'
api_key_env = 'FAST_KEY'
price = { input = 1, output = 2 }
extra = { top_k = 5 }

[models.big]
price = { input = 7, output = 8 }
";
const VARIABLES: [(&str, &str); 5] = [
    ("OPENAI_BASE_URL", "https://default.example/v1"),
    ("OPENAI_API_KEY", "default-key"),
    ("FAST_KEY", "the-fast-key\n"),
    ("OTHER_URL", "http://box:8000/v1/chat/completions"),
    ("WF_MODEL", "fast"),
];

/// The id, the endpoint, the key and the price of input.
fn resolve(variables: &[(&str, &str)], model: Json, flag: Option<&str>) -> Result<String, Failure> {
    let settings = Settings::new(variables.iter().copied(), TOML).unwrap();
    let choice = Choice::of(&value(model), flag, &settings)?;
    let endpoint = Endpoint::of(&choice, &settings)?;
    let call = Call::alone(".");
    let key =
        endpoint.keys(&choice, &settings, &call.setting.secrets)?.pop().map_or("none".to_owned(), |key| key.value);
    assert_eq!(call.setting.secrets.mask_text(&key) == key, key.len() < 8, "{key}");
    Ok(format!("{} {} {key} {:?}", choice.id, endpoint.name(), choice.settings.price.map(|price| price.input)))
}

#[test]
fn a_request_and_the_flag_choose_the_model() {
    let fast = "mini https://fast.example/v1 the-fast-key Some(1.0)";
    let stock = "https://stock.example/v1";
    for (model, flag, expected) in [
        (json!(null), None, fast),
        (json!({"extra": {"a": 1}}), None, fast),
        (json!("big"), None, "big https://default.example/v1 default-key Some(7.0)"),
        (json!("other"), None, "other https://default.example/v1 default-key None"),
        (json!({"model": "mini"}), None, "mini https://default.example/v1 default-key Some(1.0)"),
        (json!({"base_url": "http://box/v1"}), None, "mini http://box/v1 none Some(1.0)"),
        (
            json!({"model": "m", "base_url": "https://default.example/v1/"}),
            None,
            "m https://default.example/v1 default-key None",
        ),
        (json!({"model": "m", "base_url": stock, "base_url_env": "OTHER_URL"}), None, "m http://box:8000/v1 none None"),
        (
            json!({"model": "m", "base_url": stock, "base_url_env": "UNSET", "api_key_env": "OPENAI_API_KEY"}),
            None,
            "m https://stock.example/v1 default-key None",
        ),
        (
            json!({"model": "m", "api_key": "ollama", "api_key_env": "FAST_KEY"}),
            None,
            "m https://default.example/v1 ollama None",
        ),
        (json!({"model": "m", "base_url": stock, "api_key": "inline-key"}), Some("fast"), fast),
        (json!("fast"), Some("other"), "other https://fast.example/v1 the-fast-key None"),
        (json!("fast"), Some("mini"), fast),
    ] {
        assert_eq!(resolve(&VARIABLES, model.clone(), flag).unwrap(), expected, "{model} {flag:?}");
    }
}

#[test]
fn a_provider_gives_its_endpoint_and_its_key_goes_nowhere_else() {
    let more =
        [("ANTHROPIC_API_KEY", "anthropic-key"), ("ZAI_API_KEY", "the-zai-key"), ("ZAI_BASE_URL", "http://gate/v4")];
    let variables = [&VARIABLES[..], &more].concat();
    let claude = "c https://api.anthropic.com/v1 anthropic-key None";
    for (model, flag, expected) in [
        (json!("c@anthropic"), None, claude),
        (json!({"model": "c@anthropic"}), None, claude),
        (json!({"model": "c", "provider": "anthropic", "base_url": "https://api.anthropic.com"}), None, claude),
        (json!({"model": "m", "api_key": "inline-key"}), Some("c@anthropic"), claude),
        (json!("other@anthropic"), Some("c"), claude),
        (
            json!({"model": "c", "provider": "anthropic", "base_url": "http://box/a/"}),
            None,
            "c http://box/a/v1 none None",
        ),
        (json!("glm@zai"), None, "glm http://gate/v4 the-zai-key None"),
        (json!("a/b:8b@ollama"), None, "a/b:8b http://localhost:11434/v1 none None"),
        (json!("m@openai"), None, "m https://default.example/v1 default-key None"),
        (json!("anthropic/c"), None, "anthropic/c https://default.example/v1 default-key None"),
        (json!("c@2025"), None, "c@2025 https://default.example/v1 default-key None"),
        (json!({"model": "c@zai", "base_url": "http://box"}), None, "c@zai http://box none None"),
    ] {
        assert_eq!(resolve(&variables, model.clone(), flag).unwrap(), expected, "{model} {flag:?}");
    }
    assert!(resolve(&variables, json!("m@deepseek"), None).unwrap_err().message.contains("set `DEEPSEEK_API_KEY`"));
}

#[test]
fn the_context_window_is_that_of_the_chosen_model() {
    let settings = Settings::new([("WF_MODEL", "a")], "[models.a]\nmodel = 'id'\ncontext_window = 32000").unwrap();
    let window = |model, flag| context_window(&value(model), flag, &settings);
    assert_eq!([window(json!(null), None), window(json!("id"), None)], [Some(32000); 2]);
    assert_eq!(window(json!({"model": "m", "context_window": 8}), None), Some(8));
    assert_eq!(window(json!("a"), Some("other")), None);
}

#[test]
fn missing_settings_say_what_to_set() {
    let ollama = "OPENAI_BASE_URL=http://localhost:11434/v1";
    for (variables, model, words) in [
        (&[][..], json!(null), vec!["no model is set", "`WF_MODEL`", "`OPENAI_API_KEY`", ollama]),
        (&[], json!("m"), vec!["there is no key for", "`OPENAI_API_KEY`", ollama]),
        (&VARIABLES[..2], json!("fast"), vec!["set `FAST_KEY`"]),
        (&VARIABLES, json!({"base_url": "https://other.example"}), vec!["an `api_key_env`"]),
        (&VARIABLES, json!({"base_url_env": "UNSET"}), vec!["`UNSET` is not set"]),
        (&VARIABLES, json!({"base_ulr": ""}), vec!["did you mean `base_url`?"]),
        (&VARIABLES, json!({"api_key": "“sk-quoted”"}), vec!["copy it again"]),
        (&[("OPENAI_BASE_URL", "localhost:11434")], json!("m"), vec!["`OPENAI_BASE_URL` must be a URL"]),
    ] {
        let failure = resolve(variables, model, None).unwrap_err();
        assert_eq!(failure.kind, FailureKind::Settings);
        assert!(words.iter().all(|word| failure.message.contains(word)), "{failure}");
    }
}

#[test]
fn only_a_local_host_goes_without_a_key() {
    let endpoint = |host| Endpoint::parse(&format!("http://{host}:1"), String::new()).unwrap();
    for host in ["localhost", "localhost.", "a.localhost", "127.0.0.2", "0.0.0.0", "[::1]", "[::ffff:127.0.0.1]"] {
        assert!(endpoint(host).is_loopback() && endpoint(host).is_local(), "{host}");
    }
    for host in ["ollama", "mac.local", "host.docker.internal", "10.1.2.3", "192.168.0.9", "100.64.0.1", "[fd00::1]"] {
        assert!(!endpoint(host).is_loopback() && endpoint(host).is_local(), "{host}");
    }
    for host in ["localhost.example", "local.example", "203.0.113.1", "[2001:db8::1]"] {
        assert!(!endpoint(host).is_local(), "{host}");
    }
}

#[test]
fn a_query_is_sent_but_neither_it_nor_a_password_is_shown() {
    let endpoint = Endpoint::parse("https://me:pw@a.example/d/chat/completions/?v=1", String::new()).unwrap();
    assert_eq!(endpoint.name(), "https://a.example/d");
    assert_eq!(endpoint.url("chat/completions").as_str(), "https://me:pw@a.example/d/chat/completions?v=1");
}

#[test]
fn a_key_in_a_file_is_read_each_time() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("agent.yaml");
    let key = || resolve(&VARIABLES, json!({"api_key": {"file": file, "at": ["llm", "key"]}}), None);
    assert!(key().unwrap_err().message.starts_with("cannot read the key `llm.key` in"));
    std::fs::write(&file, "llm:\n  key: key-in-a-file\n").unwrap();
    assert!(key().unwrap().contains(" key-in-a-file "));
    std::fs::write(&file, "llm:\n  key: 'key-in-a-file\n").unwrap();
    assert!(key().unwrap_err().message.ends_with(": the file is not valid YAML"));
    std::fs::write(&file, "llm: {}").unwrap();
    assert!(key().unwrap_err().message.contains("no longer there"));
}

#[test]
fn a_forecast_needs_no_key_and_counts_no_base64() {
    let models = Models::new(Arc::new(Settings::new([("WF_MODEL", "fast")], TOML).unwrap()));
    let forecast = |request| models.forecast(&value(request), &Call::alone(".").setting).unwrap();
    let content = json!([{"text": "word ".repeat(800)}, {"image_url": {"url": "A".repeat(1 << 20)}}]);
    let long = forecast(json!({"messages": [{"content": content}], "options": {"max_tokens": 50}, "max_requests": 3}));
    assert!((2000..2020).contains(&long.input_tokens), "{long:?}");
    assert_eq!((long.model.as_str(), long.output_tokens, long.price.unwrap().output), ("fast", Some(150), 2.0));
    let unpriced = forecast(json!({"model": "other"}));
    assert_eq!((unpriced.model.as_str(), unpriced.output_tokens, unpriced.price), ("other", None, None));
}

#[test]
fn identity_follows_the_model_and_not_the_key() {
    let identity = |variable: (&str, &str), toml: &str| {
        let settings = Settings::new(VARIABLES.into_iter().chain([variable]), toml).unwrap();
        Models::new(Arc::new(settings)).identity(&object! {}, &Call::alone(".").setting)
    };
    let usual = identity(("A", "a"), TOML);
    assert_eq!(usual, identity(("FAST_KEY", "another-key"), TOML));
    assert_ne!(usual, identity(("WF_MODEL", "big"), TOML));
    for (old, new) in [("mini", "maxi"), ("fast.example", "slow.example"), ("top_k = 5", "top_k = 6")] {
        assert_ne!(usual, identity(("A", "a"), &TOML.replace(old, new)));
    }
}
