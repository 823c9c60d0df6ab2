use super::*;

impl Shed {
    #[cfg(unix)]
    fn link(&self, path: &str, target: impl AsRef<std::path::Path>) {
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
    }

    #[track_caller]
    fn finds_only(&self, paths: &[&str]) {
        assert_eq!(self.data("list_files", json!({}))["paths"], json!(paths));
        assert_eq!(self.data("glob", json!({"pattern": "*"}))["paths"], json!(paths));
        let matches = self.data("grep", json!({"pattern": "."}));
        let searched: Vec<&Json> = matches["matches"].as_array().unwrap().iter().map(|found| &found["path"]).collect();
        assert_eq!(json!(searched), json!(paths));
    }
}

#[test]
fn paths_outside_the_workspace_are_refused() {
    let shed = Shed::with(&[("sub/a", "inside"), ("../keep", "kept"), ("../ws2/b", "kept")]);
    let sibling = shed.path("../ws2/b");
    for path in ["../keep", "..", "../ws2", "sub/../../keep", "/workspace/../keep", sibling.to_str().unwrap()] {
        shed.every_tool_refuses(path, "outside the workspace");
    }
    shed.refuses("create_directory", json!({"path": "~/notes"}), "outside the workspace");
    assert_eq!([shed.get("../keep"), shed.get("../ws2/b")], ["kept", "kept"]);
    for path in ["./sub/../sub/a", "/workspace/sub/a", shed.path("sub/a").to_str().unwrap()] {
        assert_eq!(shed.text("read_file", json!({"path": path})), "inside");
    }
}

#[cfg(unix)]
#[test]
fn links_do_not_lead_out() {
    let shed = Shed::with(&[("d/a", "inside"), ("../out/keep", "kept")]);
    shed.link("d/folder", "../../out");
    shed.link("file", shed.path("../out/keep"));
    shed.link("dangling", "../out/new");
    shed.link("loop", "loop");
    shed.every_tool_refuses("d/folder/keep", "outside the workspace");
    for (path, words) in [("file", "outside"), ("dangling", "outside"), ("loop", "loop of links")] {
        for name in ["read_file", "write_file", "edit_file", "grep", "create_directory"] {
            shed.refuses(name, for_any_tool(path), words);
        }
    }
    shed.finds_only(&["d/a"]);
    for path in ["file", "d/folder/", "d"] {
        shed.text("delete_file_or_dir", json!({"path": path}));
    }
    assert!(shed.get("../out/keep") == "kept" && !shed.path("../out/new").exists());
}

#[cfg(unix)]
#[test]
fn links_inside_are_followed_and_stay_links() {
    let shed = Shed::with(&[("d/a", "one")]);
    shed.link("near", "d/a");
    shed.link("d/far", shed.path("d/a"));
    shed.link("d/up", "..");
    shed.text("write_file", json!({"path": "near", "content": "two"}));
    assert_eq!(shed.text("read_file", json!({"path": "d/up/d/far"})), "two");
    assert!(shed.path("near").is_symlink());
    shed.finds_only(&["near", "d/a", "d/far"]);
}

#[test]
fn credentials_are_off_limits() {
    let names = [".env", "d/.ENV.local", "prod.env", "wf.toml", "d/id_rsa", "tls.pem", ".aws/credentials", ".netrc"];
    let shed = Shed::with(&[("d/id_rsa.pub", "public"), ("d/env.py", "code")]);
    for name in names {
        shed.put(name, "kept");
        shed.every_tool_refuses(name, "credentials");
    }
    shed.finds_only(&["d/env.py", "d/id_rsa.pub"]);
    shed.refuses("delete_file_or_dir", json!({"path": "d"}), "nothing was deleted");
    assert!(names.iter().all(|name| shed.get(name) == "kept") && shed.get("d/env.py") == "code");
    shed.refuses("write_file", for_any_tool("new/wf.toml"), "credentials");
    for name in [".env.example", ".env.sample", ".env.local.template"] {
        shed.text("write_file", for_any_tool(name));
        assert_eq!(shed.text("read_file", json!({"path": name})), "x");
    }
}

#[cfg(unix)]
#[test]
fn credentials_under_another_name_are_off_limits_too() {
    let shed =
        Shed::with(&[(".env", "kept"), ("d/deploy", "-----BEGIN OPENSSH PRIVATE KEY-----\nkept"), ("conf", "kept")]);
    shed.link("soft", ".env");
    shed.link("wf.toml", "conf");
    std::fs::hard_link(shed.path(".env"), shed.path("hard")).unwrap();
    for path in ["soft", "hard", "conf", "d/deploy"] {
        for name in ["read_file", "write_file", "edit_file", "grep"] {
            shed.refuses(name, for_any_tool(path), "credentials");
        }
    }
    for path in ["conf", "d/deploy", "d"] {
        shed.refuses("delete_file_or_dir", for_any_tool(path), "credentials");
    }
    assert_eq!(shed.text("grep", json!({"pattern": "kept"})), "no matches");
}

#[test]
fn git_is_never_changed() {
    let shed = Shed::with(&[("lib/.git/HEAD", "kept"), ("lib/.git/config", "kept")]);
    for path in ["lib/.git/HEAD", "lib/.git", ".GIT/hooks/pre-commit"] {
        for name in ["write_file", "edit_file", "create_directory", "delete_file_or_dir"] {
            shed.refuses(name, for_any_tool(path), "part of `.git`");
        }
    }
    #[cfg(unix)]
    {
        shed.link("store", "lib/.git");
        shed.refuses("write_file", for_any_tool("store/HEAD"), "part of `.git`");
    }
    shed.refuses("delete_file_or_dir", json!({"path": "lib"}), "nothing was deleted");
    shed.refuses("read_file", json!({"path": "lib/.git/config"}), "credentials");
    assert_eq!(shed.text("read_file", json!({"path": "lib/.git/HEAD"})), "kept");
}

#[test]
fn ignore_takes_names_paths_and_globs() {
    let ignore = json!(["private.md", "./top.md", "drafts/", "d/*.log", "[id].md", "/workspace/d/plan"]);
    let shed = Shed::with(&[("d/top.md", "seen"), ("run.log", "seen")]).options(json!({"ignore": ignore}));
    for path in ["private.md", "d/Private.md", "top.md", "d/drafts/a", "d/run.log", "[id].md", "d/plan"] {
        shed.put(path, "kept");
        shed.every_tool_refuses(path, "ignored");
    }
    #[cfg(unix)]
    {
        shed.link("other", "private.md");
        shed.refuses("read_file", json!({"path": "other"}), "ignored");
    }
    shed.finds_only(&["run.log", "d/top.md"]);
    shed.refuses("delete_file_or_dir", json!({"path": "d"}), "nothing was deleted");
}

#[cfg(unix)]
#[test]
fn a_pipe_hangs_nothing() {
    let shed = Shed::with(&[("d/a", "text")]);
    assert!(std::process::Command::new("mkfifo").arg(shed.path("d/pipe")).status().unwrap().success());
    for name in ["read_file", "write_file", "edit_file", "grep"] {
        shed.refuses(name, for_any_tool("d/pipe"), "is a pipe");
    }
    shed.refuses("write_file", for_any_tool("d/pipe/a"), "where a folder is needed");
    shed.finds_only(&["d/a"]);
    shed.text("delete_file_or_dir", json!({"path": "d"}));
    assert!(!shed.path("d").exists());
}
