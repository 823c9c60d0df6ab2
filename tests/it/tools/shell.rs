use serde_json::{Value, json};

use super::{assert_has, calling, results, texts, with_program};
use crate::sandbox::{Podman, eventually};
use crate::support::{Project, Response, Server};

fn shell(command: &str) -> (&'static str, Value) {
    ("shell", json!({"command": command}))
}

#[test]
fn output_is_merged_and_a_failing_status_follows_it() {
    let project = Project::new().file("-a b/note", "here");
    let inside = |cwd| ("shell", json!({"script": "cat note", "cwd": cwd}));
    let calls =
        [shell("echo 1; echo 2 >&2; printf 3; cat; exit 4"), inside("/workspace/-a b"), inside(".."), inside("no")];
    let said = texts(&project, json!({}), &calls);
    assert_eq!(said[..2], ["1\n2\n3\n[exit status 4]", "here"]);
    assert_has(&said[2], "outside the workspace");
    assert_has(&said[3], "`no` does not exist");
}

#[test]
fn a_command_runs_in_the_sandbox_of_its_node() {
    let project = Project::new().file(".env", "A=hush").file("../outside", "far");
    let calls = [shell("cat .env ../outside 2>/dev/null; echo $WHO")];
    assert_eq!(texts(&project, json!({"sandbox": {"env": {"WHO": "me"}}}), &calls), ["me\n"]);
    assert_eq!(texts(&project, json!({"sandbox": false}), &calls), ["A=hushfar\n"]);
}

#[test]
fn long_output_is_saved_with_secrets_masked() {
    let project = Project::new().env("TOKEN", "hush-hush");
    let top = json!({"sandbox": {"env": ["TOKEN"]}});
    let said = texts(&project, top, &[shell("echo $TOKEN; seq 5000"), shell("yes")]);
    assert!(said[0].ends_with("4999\n5000\n") && said[0].len() < 8200);
    assert!(project.read(said[0].split('`').nth(1).unwrap()).unwrap().starts_with("***\n1\n2\n"));
    assert_has(&said[1], "error: it was stopped, as it printed more than 16 MiB");
}

#[test]
fn a_command_that_times_out_gives_its_output_so_far() {
    let server = calling(&[shell("echo begun; sleep 600")]);
    let workflow = "nodes: {a: {agent: {prompt: Go, tool_timeout: 1ms, tools: [{name: shell, timeout: 3s}]}}}";
    Project::of(workflow).with(&server).wf(&["run", "w.yaml"]).exits(0);
    assert_has(&results(&server)[0], "timed out after 3s; its output so far:\nbegun");
}

#[test]
fn docker_is_asked_for_gpus_and_its_faults_are_told() {
    let top = json!({"sandbox": {"docker": {"image": "cuda", "gpus": "all"}}});
    let docker = "#!/bin/sh\n[ $1 = run ] || exit 0\necho \"$@\" > asked; echo no daemon >&2; exit 1";
    let project = with_program(Project::new(), "docker", docker);
    assert_eq!(
        texts(&project, top.clone(), &[shell("true")]),
        ["error: docker could not run the container: no daemon"]
    );
    for words in ["--gpus=all", "--network=none", "--workdir /workspace", "-- cuda"] {
        assert_has(&project.read("asked").unwrap(), words);
    }
    assert_has(&project.read("asked").unwrap(), "--env=HTTP_PROXY= ");
    let project = project.env("https_proxy", "http://me:hush@proxy.test").env("http_proxy", "http://proxy.test");
    texts(&project, json!({"sandbox": {"docker": "cuda", "network": true}}), &[shell("true")]);
    let asked = project.read("asked").unwrap();
    assert!(asked.contains("--env=https_proxy= ") && !asked.contains("http_proxy"), "{asked}");
    let bare = Project::new().env("PATH", "/nowhere");
    assert_has(&texts(&bare, top, &[shell("true")])[0], "cannot start `docker`");
}

/// The arguments of `docker run`, from an engine that says `info` of itself.
fn asked_of_docker(project: Project, info: Value) -> String {
    let docker = format!("#!/bin/sh\ncase $1 in info) echo '{info}';; run) echo \"$@\" > asked;; esac");
    let project = with_program(project, "docker", &docker);
    texts(&project, json!({"sandbox": {"docker": "any", "network": true}}), &[shell("true")]);
    project.read("asked").unwrap()
}

#[test]
fn a_rootless_engine_runs_the_program_as_the_owner_of_the_workspace() {
    for is_rootless in [true, false] {
        let option = if is_rootless { "name=rootless" } else { "name=cgroupns" };
        for info in [json!({"SecurityOptions": [option]}), json!({"host": {"security": {"rootless": is_rootless}}})] {
            let asked = asked_of_docker(Project::new(), info);
            assert_eq!(asked.contains("--user=0:0 --userns=host"), is_rootless, "{asked}");
        }
    }
}

#[test]
fn a_login_in_the_proxies_of_docker_is_withheld() {
    let proxies = json!({"default": {"httpsProxy": "http://me:hush@proxy.test", "ftpProxy": "http://proxy.test"}});
    let project = Project::new().file("../docker/config.json", json!({"proxies": proxies}).to_string());
    let folder = project.path("../docker");
    let asked = asked_of_docker(project.env("DOCKER_CONFIG", folder.to_str().unwrap()), json!({}));
    assert!(asked.contains("--env=https_proxy= --env=HTTPS_PROXY= ") && !asked.contains("ftp_proxy"), "{asked}");
}

#[test]
#[ignore = "needs podman"]
fn a_visit_keeps_one_container_until_a_command_times_out() {
    let bash = |command| Response::calls(&[("execute_bash", json!({"command": command}))]);
    let go = |state| Response::calls(&[("state_transition", json!({"state": state, "message": "On."}))]);
    let server = Server::scripted([
        bash("echo kept > /tmp/note; pwd; cat .env; echo made > /workspace/made; exit 7"),
        Response::calls(&[("execute_script", json!({"script": "cat /tmp/note\nseq 2000"}))]),
        bash("cp full_docker_output.txt whole; cat /tmp/note"),
        go("work"),
        bash("cat /tmp/note; echo kept > /tmp/note"),
        bash("sleep 600"),
        bash("cat /tmp/note"),
        go("exit"),
    ]);
    let workflow = "
work:
  next: [work, exit]
  agent_config:
    tool_call_timeout: 20
    memory: [{name: statememory}]
    tools: {state_transition: {mcp: false}, docker_shell: {mcp: false, image: localhost/wf-test}}
exit: {description: Done.}";
    let (project, podman) = Podman::serve(Project::of(workflow).file(".env", "A=hush").with(&server));
    project.wf(&["run", "w.yaml", "--query", "Go"]).exits(0);
    let said = results(&server);
    assert_eq!([&said[0], &said[2]], ["/workspace\n[exit status 7]", "kept\n"]);
    assert_has(&said[1], "`full_docker_output.txt`]\n1001\n");
    assert!(project.read("whole").unwrap().starts_with("kept\n1\n") && project.read("made").is_some());
    for (at, words) in [(4, "No such file"), (5, "timed out"), (6, "No such file")] {
        assert_has(&said[at], words);
    }
    eventually("the containers are removed", || podman.has_no_containers());
}
