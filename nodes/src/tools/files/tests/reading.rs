use super::*;
use crate::tools::files::read::MAX_CHARACTERS;

#[test]
fn one_file_is_given_as_it_is() {
    let shed = Shed::with(&[("a.txt", "one\r\ntwo"), ("empty", ""), ("marked", "\u{feff}día\n")]);
    shed.put("wide", b"\xff\xfeh\0i\0");
    for (path, text) in [("a.txt", "one\r\ntwo"), ("empty", ""), ("marked", "día\n"), ("wide", "hi")] {
        assert_eq!(shed.text("read_file", json!({"path": path})), text);
    }
}

#[test]
fn offset_and_limit_count_lines_from_one() {
    let shed = Shed::with(&[("a", "1\n2\n3\n4\n")]);
    assert_eq!(shed.text("read_file", json!({"path": "a", "offset": 2, "limit": 2})), "2\n3\n");
    assert_eq!(shed.text("read_file", json!({"path": "a", "offset": "4", "limit": 9.0})), "4\n");
    assert_eq!(shed.text("read_file", json!({"path": "a", "paths": [], "offset": 0, "limit": 1})), "1\n");
    shed.refuses("read_file", json!({"path": "a", "offset": 5}), "ends at line 4");
    shed.refuses("read_file", json!({"path": "a", "offset": u64::MAX, "column": u64::MAX}), "ends at line 4");
}

#[test]
fn several_files_give_content_or_an_error_each() {
    let shed = Shed::with(&[("a", "one\n"), ("b", "two")]);
    let missing = "`gone` does not exist; check the path, which starts from the workspace";
    let arguments = json!({"paths": ["a", "gone", "b"]});
    let expected = format!("==> a <==\none\n\n==> gone <==\nerror: {missing}\n\n==> b <==\ntwo\n");
    assert_eq!(shed.text("read_file", arguments.clone()), expected);
    let files = &shed.data("read_file", arguments)["files"];
    assert_eq!((&files[1]["error"], &files[2]["text"]), (&json!(missing), &json!("two")));
    assert_eq!(shed.text("read_file", json!({"paths": "b"})), "==> b <==\ntwo\n");
    assert_eq!(shed.data("read_file", json!({"paths": []})), json!({"files": []}));
}

#[test]
fn what_is_not_text_is_refused() {
    let shed = Shed::with(&[("folder/a", ""), ("picture", "PNG\0\0")]);
    shed.put("latin", b"kept caf\xe9\n");
    for name in ["read_file", "edit_file"] {
        shed.refuses(name, for_any_tool("folder"), "is a folder");
        shed.refuses(name, for_any_tool("picture"), "is a binary file");
        shed.refuses(name, for_any_tool("latin"), "is not UTF-8");
    }
    shed.refuses("grep", for_any_tool("picture"), "is a binary file");
}

#[test]
fn only_files_with_the_given_endings_are_cut() {
    let table = "head,1\nsecond,2\nthird,3\n";
    let shed =
        Shed::with(&[("t.CSV", table), ("t.txt", table)]).options(json!({"cut_endings": [".csv"], "cut_at": 20}));
    let cut = "head,1\nsecond,2\n[cut: for the rest, read this file again with `offset` 3]";
    assert_eq!(shed.text("read_file", json!({"path": "t.CSV"})), cut);
    assert_eq!(shed.data("read_file", json!({"path": "t.CSV"}))["cut"], true);
    assert_eq!(shed.text("read_file", json!({"path": "t.txt"})), table);
    assert_eq!(shed.options(json!({"cut_at": 20})).text("read_file", json!({"path": "t.txt"})), cut);
}

#[test]
fn following_the_notes_gives_the_whole_file() {
    let note = regex::Regex::new(r"(?s)^(.*)\[cut: .*`offset` (\d+)(?: and `column` (\d+))?\]$").unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..40 {
        let whole: String =
            (0..60).map(|_| random.choice(["a", "b", "é", "潮", "🌊", "\n", "\r\n"]).unwrap()).collect();
        let shed = Shed::with(&[("a", &whole)]).options(json!({"cut_at": random.usize(1..12)}));
        let (mut gathered, mut text) = (String::new(), shed.text("read_file", json!({"path": "a"})));
        while let Some(found) = note.captures(&text) {
            let column = found.get(3).map(|column| column.as_str());
            gathered += if column.is_some() { found[1].strip_suffix('\n').unwrap() } else { &found[1] };
            text = shed.text("read_file", json!({"path": "a", "offset": &found[2], "column": column}));
        }
        assert_eq!(gathered + &text, whole);
    }
}

#[test]
fn a_huge_file_is_read_only_in_parts() {
    let shed = Shed::with(&[("big", &format!("top\n{}", "x".repeat(MAX_CHARACTERS)))]);
    shed.refuses("read_file", json!({"path": "big"}), "read it in parts");
    assert_eq!(shed.text("read_file", json!({"path": "big", "limit": 1})), "top\n");
    let both = shed.data("read_file", json!({"paths": ["big", "big"], "offset": 2}));
    assert!(both["files"][1]["error"].as_str().unwrap().contains("ask for it again by itself"));
}

#[test]
fn a_cut_never_splits_a_secret() {
    let line = format!("key=tok-12345-shop;{}", "y".repeat(600));
    let shed = Shed::with(&[("a", &line), ("b", &("x".repeat(488) + &line))]).options(json!({"cut_at": 10}));
    shed.call.setting.secrets.hide("tok-12345-shop");
    assert!(shed.text("read_file", json!({"path": "a"})).starts_with("key=tok-12345-shop\n[cut"));
    assert!(shed.text("grep", json!({"pattern": "^x"})).contains("key=***;"));
}
