use serde_json::json;

use super::{assert_has, texts};
use crate::support::Project;

const SYMBOLS: &str = "lsp_get_document_symbols";

#[test]
fn a_server_is_pooled_and_replaced_when_it_dies_or_hangs() {
    let names = ["a", "a", "once", "a", "die", "hang", "a"];
    let project = Project::new().file("server.py", include_str!("server.py")).file("a.go", "").file("a.zig", "");
    names.iter().for_each(|name| project.write(&format!("{name}.bean"), name));
    let servers = json!({"bean": ["python3", "server.py"], "go": ["no-such-server"]});
    let paths = names.map(|name| format!("{name}.bean")).into_iter().chain(["a.go".into(), "a.zig".into()]);
    let calls: Vec<_> = paths.map(|path| (SYMBOLS, json!({"path": path}))).collect();
    let said = texts(&project, json!({"tools": {SYMBOLS: {"servers": servers, "timeout": "10s"}}}), &calls);
    assert!([0, 3, 6].iter().all(|at| said[*at].starts_with("0:0: function ")), "{said:?}");
    assert!(said[0] == said[1] && said[1] != said[3] && said[3] != said[6], "{said:?}");
    for (at, words) in
        [(4, "out of beans"), (5, "no answer in 10s"), (7, "cannot start `no-such-server`"), (8, "`servers`")]
    {
        assert_has(&said[at], words);
    }
}

#[test]
fn a_server_that_writes_before_it_reads_on_is_given_many_large_files() {
    let project = Project::new().file("server.py", include_str!("server.py")).file("a.bean", "a");
    let ask = (SYMBOLS, json!({"path": "a.bean"}));
    let write = ("shell", json!({"command": "for name in b c d; do yes chatter | head -50000 > $name.bean; done"}));
    let top = json!({"tools": {SYMBOLS: {"servers": {"bean": ["python3", "server.py"]}}}});
    let said = texts(&project, top, &[ask.clone(), write, ask]);
    assert!(said[0].starts_with("0:0: function ") && said[2] == said[0], "{said:?}");
}

fn with_beans(files: &[(&str, &str)], calls: &[(&str, serde_json::Value)]) -> Vec<String> {
    let project = Project::new().file("server.py", include_str!("server.py"));
    files.iter().for_each(|(name, text)| project.write(name, text));
    let options = json!({"servers": {"bean": ["python3", "server.py"]}});
    texts(&project, json!({"sandbox": false, "tools": {calls[0].0: options}}), calls)
}

#[test]
fn a_message_that_is_too_large_fails_only_its_call() {
    let calls = ["a.bean", "b.bean"].map(|path| (SYMBOLS, json!({"path": path})));
    let said = with_beans(&[("a.bean", "boast"), ("b.bean", "ramble")], &calls);
    assert_has(&said[0], "a message of more than 64 MB");
    assert_has(&said[1], "a header of 4096 bytes");
}

#[test]
fn a_server_is_refused_an_optional_request_and_asked_to_shut_down() {
    let (ask, shell) = ((SYMBOLS, json!({"path": "a.bean"})), |command| ("shell", json!({"command": command})));
    let wait = shell("until grep -qs exit heard; do sleep 0.1; done; grep -m1 32601 heard; grep -v 32601 heard");
    let said = with_beans(&[("a.bean", "polite"), ("b.bean", "")], &[ask.clone(), shell("rm b.bean"), ask, wait]);
    assert_eq!(said[3], "-32601\nshutdown\nexit\n");
}

#[test]
fn a_return_alone_ends_a_line() {
    let ask = ("lsp_find_definition", json!({"path": "a.bean", "line": 2, "character": 1}));
    assert_eq!(with_beans(&[("a.bean", "one\r\ntwo\r🌱three\rfour\n")], &[ask]), ["a.bean:2:1: 🌱three"]);
}

#[test]
#[ignore = "needs pyright"]
fn pyright_answers_of_the_files_as_they_are_now() {
    let pot = "class Pot:\n    def fill(self):\n        pass\n";
    let project =
        Project::new().file("a b/pot.py", pot).file("a b/use.py", "from pot import Pot\n'🌱🌱🌱🌱', Pot().fill()\n");
    let references = ("lsp_find_references", json!({"file_path": "pot.py", "line": 1, "character": 8}));
    let definition = ("lsp_find_definition", json!({"path": "use.py", "line": 1, "character": 14}));
    let write = |path, content: &str| ("write_file", json!({"path": path, "content": content}));
    let calls = [
        references.clone(),
        (SYMBOLS, json!({"path": "pot.py"})),
        write("new.py", "import pot\npot.Pot().fill()\n"),
        references,
        write("pot.py", &format!("\n{pot}")),
        definition,
    ];
    let said = texts(&project, json!({"workspace": "a b"}), &calls);
    assert_eq!(said[0], "pot.py:1:8: def fill(self):\nuse.py:1:14: '🌱🌱🌱🌱', Pot().fill()");
    assert_eq!(said[1], "0:6: class Pot\n1:8:   method fill");
    assert_eq!(said[3], format!("new.py:1:10: pot.Pot().fill()\n{}", said[0]));
    assert_eq!(said[5], "pot.py:2:8: def fill(self):");
}

#[test]
#[ignore = "needs typescript-language-server"]
fn uses_in_javascript_are_found_with_no_project_file() {
    let project = Project::new()
        .file("pot.js", "export function fill() {}\n")
        .file("app/[id]/use.js", "import {fill} from '../../pot';\nfill();\n");
    let references = ("lsp_find_references", json!({"path": "pot.js", "line": 0, "character": 17}));
    assert_has(&texts(&project, json!({}), &[references])[0], "app/[id]/use.js:1:0: fill();");
}
