use super::*;

fn project() -> Shed {
    Shed::with(&[
        ("main.py", "import tide\r\nprint(tide)\r\n"),
        ("src/tide.py", "high tide\n"),
        ("src/deep/moon.py", "moon\n"),
        ("src/notes.md", "Tide\n"),
        ("dist/out.js", "tide"),
        (".github/ci.yml", "tide"),
        (".git/HEAD", "tide"),
        ("node_modules/x/i.js", "tide"),
        ("logo.png", "tide\0"),
    ])
}

#[test]
fn a_listing_goes_level_by_level_and_leaves_clutter_out() {
    let shed = project();
    let all = "logo.png\nmain.py\nsrc/\nsrc/deep/\nsrc/notes.md\nsrc/tide.py\nsrc/deep/moon.py";
    assert_eq!(shed.text("list_files", json!({})), all);
    assert_eq!(shed.text("list_files", json!({"path": "dist"})), "dist/out.js");
    let paths = ["src/notes.md", "src/tide.py", "src/deep/moon.py"];
    let data = json!({"paths": paths, "folders": ["src/deep"], "complete": true});
    assert_eq!(shed.data("list_files", json!({"path": "/workspace/src"})), data);
    shed.refuses("list_files", json!({"path": "gone"}), "does not exist");
}

#[test]
fn a_cut_listing_says_how_to_go_on_and_its_data_is_whole() {
    let shed = project().options(json!({"cut_at": 20}));
    let first = "logo.png\nmain.py\n[cut: 5 more; call again with `offset` 3, or narrow `path`]";
    assert_eq!(shed.text("list_files", json!({})), first);
    assert!(shed.text("list_files", json!({"offset": 3})).starts_with("src/\nsrc/deep/\n[cut: 3 more"));
    assert_eq!(shed.text("list_files", json!({"offset": 8})), "no files from `offset` 8");
    assert_eq!(shed.data("list_files", json!({}))["paths"].as_array().unwrap().len(), 5);
}

#[test]
fn a_glob_matches_names_or_paths() {
    let shed = project();
    for (pattern, path, found) in [
        ("*.py", "", "main.py\nsrc/tide.py\nsrc/deep/moon.py"),
        ("./*.py", "", "main.py"),
        ("src/*.{py,md}", "", "src/notes.md\nsrc/tide.py"),
        ("/workspace/src/**/*.py", "dist", "src/tide.py\nsrc/deep/moon.py"),
        ("**/deep/*", "", "src/deep/moon.py"),
        ("deep/*.py", "src", "src/deep/moon.py"),
        ("src/*.py", "src", "src/tide.py"),
        ("*.{js,yml}", "", ".github/ci.yml\ndist/out.js"),
        ("node_modules/*/*.js", "", "node_modules/x/i.js"),
        ("gone/*", "", "no files match"),
    ] {
        assert_eq!(shed.text("glob", json!({"pattern": pattern, "path": path})), found, "{pattern}");
    }
    shed.refuses("glob", json!({"pattern": "../*"}), "outside");
}

#[test]
fn globs_go_by_characters() {
    let shed = Shed::with(&[("茶.md", ""), ("É.md", ""), ("%41.md", ""), (r"\x41.md", "")]);
    for (pattern, found) in [
        ("?.md", "É.md\n茶.md"),
        ("[茶水].md", "茶.md"),
        ("[!茶].md", "É.md"),
        ("%41.*", "%41.md"),
        (r"\\x41.*", r"\x41.md"),
    ] {
        assert_eq!(shed.text("glob", json!({"pattern": pattern})), found, "{pattern}");
    }
    shed.options(json!({"ignore": ["é.md"]})).refuses("read_file", json!({"path": "É.md"}), "ignored");
}

#[test]
fn grep_gives_path_line_and_text() {
    let shed = project();
    let all = "main.py:1:import tide\n.github/ci.yml:1:tide\ndist/out.js:1:tide\nsrc/tide.py:1:high tide";
    assert_eq!(shed.text("grep", json!({"pattern": "tide$"})), all);
    assert_eq!(shed.text("grep", json!({"pattern": "(?i)tide", "glob": "*.md"})), "src/notes.md:1:Tide");
    let data =
        json!({"matches": [{"path": "main.py", "line": 2, "text": "print(tide)", "cut": false}], "complete": true});
    assert_eq!(shed.data("grep", json!({"pattern": "^print", "path": "main.py"})), data);
}

#[test]
fn grep_says_what_it_left_out() {
    let shed = Shed::with(&[("many", &"hit\n".repeat(10_050)), ("wide", &format!("{0}pin{0}", "潮".repeat(900)))]);
    let many = shed.try_to("grep", &json!({"pattern": "hit"})).unwrap();
    assert!(many.text.ends_with("many:200:hit\n[cut: over 9800 more; call again with `offset` 201, or narrow `path`]"));
    assert_eq!(many.data.field("complete").as_bool(), Some(false));
    assert_eq!(shed.text("grep", json!({"pattern": "hit", "offset": 10_050})), "many:10050:hit");
    let wide = shed.text("grep", json!({"pattern": "pin"}));
    assert!(wide.len() < 600 && wide.contains("潮pin潮") && wide.contains("[cut"), "{wide}");

    std::fs::File::options().write(true).open(shed.path("many")).unwrap().set_len(65 << 20).unwrap();
    let skipped = "no matches\n[not searched, as unreadable or over 64 MB: `many`]";
    assert_eq!(shed.text("grep", json!({"pattern": "hit"})), skipped);
}

#[test]
fn a_tree_too_deep_to_walk_is_reported_and_not_deleted() {
    let shed = Shed::with(&[(&("d/".repeat(210) + "a"), "")]);
    assert!(shed.text("glob", json!({"pattern": "a"})).contains("some folders were left out"));
    shed.refuses("delete_file_or_dir", json!({"path": "d"}), "nothing was deleted");
}
