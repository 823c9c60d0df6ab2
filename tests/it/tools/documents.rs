use serde_json::json;

use super::{assert_has, results, texts};
use crate::support::{Project, Response, Server};

fn read(names: &[&str], project: Project) -> Vec<String> {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/tools/documents");
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        project.write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
    }
    texts(&project, json!({}), &names.iter().map(|name| ("read_document", json!({"path": name}))).collect::<Vec<_>>())
}

#[test]
fn each_format_gives_its_text() {
    assert_eq!(
        read(&["two.pdf", "plan.docx", "talk.pptx", "beds.xlsx"], Project::new()),
        [
            "[page 1]\nSow beans in May.\n\n[page 2]\nPick them in August.\n\n",
            "Beans & peas\nSow 早\tdeep\ncrop\t\trows\npea\tx\t4\n[header]\nPlot 7\n",
            "[slide 1]\nFirst\na <b>\n[notes]\nSpeak up\n\n[slide 2]\nSecond\na <b>\n\n",
            "[sheet Beds]\ncrop\t\tsown\npea\t2.5\t2024-05-01\n\tfar\n\n",
        ]
    );
}

#[test]
fn the_name_of_a_part_is_unescaped() {
    let relations =
        r#"<Relationships><Relationship Id="a" Type="x/officeDocument" Target="Q&amp;A.xml"/></Relationships>"#;
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, xml) in [("_rels/.rels", relations), ("Q&A.xml", "<p><t>Why?</t></p>")] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, xml.as_bytes()).unwrap();
    }
    assert_eq!(read(&["a.docx"], Project::new().file("a.docx", archive.finish().unwrap().into_inner())), ["Why?\n"]);
}

#[test]
fn a_bad_document_fails_only_its_call() {
    let mut bomb = include_bytes!("documents/beds.xlsx").to_vec();
    let entry = bomb.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    bomb[entry + 24..entry + 28].copy_from_slice(&(1_u32 << 30).to_le_bytes());
    // The flag of an entry that was written as a stream.
    bomb[entry + 8] |= 8;
    let project = Project::new().file("no.pdf", "text").file("no.docx", "text").file("bomb.xlsx", bomb);
    let said = read(&["endless.pdf", "locked.pdf", "no.pdf", "no.docx", "bomb.xlsx"], project);
    for (said, words) in said.iter().zip(["is damaged", "password", "cannot be read", "damaged", "unpacks to more"]) {
        assert_has(said, words);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_document_is_read_after_the_program_was_removed() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = folder.path().join("wf");
    std::fs::hard_link(env!("CARGO_BIN_EXE_wf"), &program).unwrap();
    let nodes = json!({
        "remove": {"shell": ["/bin/rm", program], "sandbox": false, "next": "read"},
        "read": {"tool": {"name": "read_document", "with": {"path": "two.pdf"}}},
    });
    let project =
        Project::of(&json!({"nodes": nodes}).to_string()).file("two.pdf", include_bytes!("documents/two.pdf"));
    let mut command = std::process::Command::new(&program);
    command.args(["run", "w.yaml"]).current_dir(project.path(".")).env_clear().env("WF_HOME", project.home());
    assert_has(&String::from_utf8(command.output().unwrap().stdout).unwrap(), "Sow beans");
    assert!(!program.exists());
}

#[test]
fn a_document_is_given_whole_cut_studied_or_refused() {
    let inspect =
        |path| Response::calls(&[("inspect_document", json!({"document_path": path, "query": ["Which bean?"]}))]);
    let calls = ["short.md", "ROWS.CSV", "huge.md", "long.md"].map(inspect);
    let server = Server::scripted(calls.into_iter().chain(["Runner.", "done"].map(Response::reply)));
    let agent = "constraints_file_length: 4\ntools: {document_inspector: {mcp: false}}\nprompt: {system: Read.}";
    let project = Project::new().file("agent.yaml", agent).file("short.md", "All of it.").file("ROWS.CSV", "a,b\n1,2");
    let project = project.file("long.md", "bean ".repeat(9000)).file("huge.md", "bean ".repeat(90_000));
    project.with(&server).wf(&["run", "agent.yaml", "--query", "Go"]).exits(0);
    let said = results(&server);
    assert_eq!([&said[0], &said[3]], ["All of it.", "Runner."]);
    assert!(said[1].starts_with("a,b\n\n[cut: only the first 4 "), "{}", said[1]);
    assert_has(&said[2], "too long to inspect");
    assert_has(&server.received()[4].said()[1], "bean \n\n---\nQuestion: Which bean?");
}
