use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Project;

/// Tries each expression in `with`, and says which of them worked.
const TRY: &str = "import os, socket
def main(args):
    def works(expression):
        try:
            eval(expression)
            return True
        except (OSError, KeyError):
            return False
    return {'worked': [expression for expression in args.params['all'] if works(expression)]}";

#[track_caller]
fn output(project: &Project, workflow: Value) -> Value {
    project.write("w.yaml", workflow.to_string());
    project.wf(&["run", "w.yaml", "--json"]).exits(0).json()["output"].take()
}

#[track_caller]
fn check(project: &Project, sandbox: Value, writes: bool, allowed: &[&str], refused: &[&str]) {
    let code = json!({"python": TRY, "writes": writes, "with": {"all": ([allowed, refused].concat())}});
    assert_eq!(output(project, json!({"sandbox": sandbox, "nodes": {"a": {"code": code}}}))["worked"], json!(allowed));
}

/// With `folder`, from the workspace, as the home folder. The real one keeps pyenv.
fn with_home(folder: &str) -> Project {
    let project = Project::new();
    let (home, pyenv) = (project.path(folder), dirs::home_dir().unwrap().join(".pyenv"));
    let pyenv = std::env::var("PYENV_ROOT").unwrap_or(pyenv.display().to_string());
    let project = project.env("HOME", home.to_str().unwrap()).env("PYENV_ROOT", &pyenv);
    [".ssh/key", ".bash_history", "letter.txt"]
        .iter()
        .fold(project, |all, name| all.file(&format!("{folder}/{name}"), "x"))
}

#[test]
fn code_writes_only_in_the_workspace_and_only_if_it_says_so() {
    let project = Project::new().file("../outside", "kept");
    let (inside, temp) = ("open('made', 'w').write('x')", "open(os.environ['TMPDIR'] + '/f', 'w')");
    let outside =
        ["open('../made', 'w')", "open('../outside', 'a')", "os.truncate('../outside', 0)", "os.remove('../outside')"];
    check(&project, Value::Null, false, &[temp], &[&outside[..], &[inside]].concat());
    check(&project, Value::Null, true, &[temp, inside], &outside);
    assert_eq!([project.read("made"), project.read("../outside")], [Some("x".into()), Some("kept".into())]);
}

#[test]
fn code_reads_no_keys() {
    let project = with_home("../user").env("API_KEY", "hush").env("WF_HOME", "store");
    for name in [".env", "wf.toml", "deep/er/site.pem", "plain.txt", ".git/config"] {
        project.write(name, "");
    }
    project.write("deploy", "-----BEGIN OPENSSH PRIVATE KEY-----\n");
    project.write("store/note", "");
    fs::hard_link(project.path(".env"), project.path("deep/twin")).unwrap();
    std::os::unix::fs::symlink(".env", project.path("link")).unwrap();
    let hidden = [
        ".env",
        "wf.toml",
        "deep/er/site.pem",
        "deploy",
        "deep/twin",
        "link",
        "store/note",
        "../user/.ssh/key",
        "../user/letter.txt",
    ];
    let hidden = hidden.map(|name| format!("open('{name}')"));
    // The worker's parent is `wf`.
    let of_wf = "open('/proc/%s/environ' % open('/proc/%d/stat' % os.getppid()).read().split()[3]).read()";
    let mut refused: Vec<&str> = hidden.iter().map(String::as_str).collect();
    refused.extend(["os.environ['API_KEY']", of_wf, "os.rename('.env', 'moved')"]);
    check(&project, Value::Null, true, &["open('plain.txt')", "open('.git/config')"], &refused);

    let wider = json!({"read": ["~"], "env": ["API_KEY"]});
    check(&project, wider, false, &["open('../user/letter.txt')", "os.environ['API_KEY']"], &refused[..8]);
    check(&project, json!(false), false, &refused[..10], &[]);
}

#[test]
fn the_workspace_may_be_the_home_folder() {
    let refused = ["open('.ssh/key')", "open('.bash_history')"];
    check(&with_home("."), Value::Null, true, &["open('letter.txt')", "open('new', 'w')"], &refused);
}

#[test]
fn code_reaches_no_server_unless_the_network_is_allowed() {
    let project = Project::new();
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let _unix = UnixListener::bind(project.path("../s")).unwrap();
    let [tcp, udp] = [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port());
    let tcp = format!("socket.create_connection(('127.0.0.1', {tcp}))");
    let udp = format!("socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp}))");
    let unix = "socket.socket(socket.AF_UNIX).connect('../s')";
    check(&project, Value::Null, true, &[], &[&tcp, &udp, unix]);
    check(&project, json!({"network": true}), true, &[&tcp, &udp], &[unix]);
    check(&project, json!(false), true, &[&tcp, &udp, unix], &[]);
}

#[test]
fn the_nearest_sandbox_counts_and_its_secrets_are_masked() {
    let show = json!({"shell": ["sh", "-c", "printf %s \"$WHO\""]});
    let project =
        Project::new().env("TOKEN", "hush-hush").file("callee.yaml", json!({"nodes": {"a": show}}).to_string());
    let workflow = json!({
        "sandbox": {"env": {"WHO": "top"}},
        "nodes": {
            "a": {"shell": show["shell"], "next": "b"},
            "b": {"shell": show["shell"], "sandbox": {"env": {"WHO": "{{ a.stdout }} {{ secret.TOKEN }}"}}, "next": "c"},
            "c": {"batch": {"over": [1], "nodes": {"inner": show}}, "sandbox": {"env": {"WHO": "batch"}}, "next": "d"},
            "d": {"workflow": "callee.yaml"},
        },
        "outputs": {"all": ["{{ b.stdout }}", "{{ c.results[0].stdout }}", "{{ d.stdout }}"]},
    });
    assert_eq!(output(&project, workflow)["all"], json!(["top ***", "batch", "top"]));
}

#[test]
fn validate_checks_the_sandbox() {
    let workflow = "sandbox: {netwrok: true, env: [A=b]}\nnodes: {a: {shell: [ls], sandbox: off}}";
    let done = Project::of(workflow).wf(&["validate", "w.yaml"]);
    done.says("`network`").says("`A=b` is not the name").says("a mapping or `false`");
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let held = (0..3000).any(|_| {
        std::thread::sleep(Duration::from_millis(20));
        holds()
    });
    assert!(held, "never: {what}");
}

#[test]
fn children_end_with_the_call_and_with_a_killed_wf() {
    let leave = "import subprocess, time
def main(args):
    child = subprocess.Popen(['sleep', '600'], start_new_session=True)
    open(args.params['name'], 'w').write('%d\\n' % child.pid)
    time.sleep(args.params['stay'])
    return {}";
    let node = |name, stay| json!({"python": leave, "writes": true, "with": {"name": name, "stay": stay}});
    let nodes = json!({
        "a": {"code": node("a", 0), "next": "b"},
        "b": {"shell": ["sh", "-c", "setsid sleep 600 & echo $! > b; sleep 0.1"], "next": "c"},
        "c": {"code": node("c", 600)},
    });
    let project = Project::of(&json!({"nodes": nodes}).to_string());
    let mut wf = Stopped(project.command(&["run", "w.yaml"]).spawn().unwrap());
    let is_alive = |name| {
        let stat = fs::read_to_string(format!("/proc/{}/stat", project.read(name).unwrap().trim()));
        stat.is_ok_and(|stat| !stat.contains(") Z "))
    };
    eventually("the last node starts", || project.read("c").is_some_and(|id| id.ends_with('\n')));
    eventually("the earlier nodes' children end", || !is_alive("a") && !is_alive("b"));
    assert!(is_alive("c") || !cfg!(target_os = "linux"));
    wf.0.kill().unwrap();
    eventually("the last node's child ends", || !is_alive("c"));
}

struct Stopped(Child);

impl Drop for Stopped {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// As root, with `docker` and Debian's `podman`, `runc` and `busybox-static`. It has the image `localhost/wf-test`.
pub struct Podman {
    folder: PathBuf,
    _service: Stopped,
}

impl Podman {
    pub fn serve(project: Project) -> (Project, Podman) {
        project.write("../containers.conf", "[containers]\ndefault_ulimits = ['nofile=1024:1024', 'nproc=1024:1024']");
        project.write("../image/bin/bash", "#!/bin/sh\nexec sh \"$@\"");
        let folder = project.path("..").canonicalize().unwrap();
        let image = "cp /bin/busybox image/bin; ln -s busybox image/bin/sh; chmod +x image/bin/bash; \
            tar -C image -cf image.tar .; $podman import --change VOLUME=/data image.tar localhost/wf-test";
        assert!(Podman::shell(&folder, image).output().unwrap().status.success());
        let service = Podman::shell(&folder, "exec $podman system service --time 0 unix://$PWD/d.sock").spawn();
        let podman = Podman { folder, _service: Stopped(service.unwrap()) };
        eventually("podman listens", || podman.folder.join("d.sock").exists());
        (project.env("DOCKER_HOST", &format!("unix://{}/d.sock", podman.folder.display())), podman)
    }

    pub fn has_no_containers(&self) -> bool {
        Podman::shell(&self.folder, "$podman ps -aq; $podman volume ls -q").output().unwrap().stdout.is_empty()
    }

    fn shell(folder: &Path, script: &str) -> Command {
        let podman = "podman --runtime runc --root $PWD/root --runroot $PWD/run --storage-driver vfs \
            --cgroup-manager cgroupfs --events-backend file";
        let mut command = Command::new("sh");
        command.args(["-ec", &script.replace("$podman", podman)]).current_dir(folder);
        command.env("CONTAINERS_CONF", folder.join("containers.conf"));
        command
    }
}

#[test]
#[ignore = "needs podman"]
fn a_container_is_confined_and_removed() {
    let project = Project::new().file(".env", "A=hush").file("a b/id_rsa", "hush").file("plain", "seen\n");
    let (project, podman) = Podman::serve(project);
    let script = "cat plain .env */id_rsa; echo $WHO; ls /sys/class/net; echo x > made; echo x > /made || exit 7";
    let done = output(
        &project,
        json!({
            "sandbox": {"docker": "localhost/wf-test", "env": {"WHO": "me"}},
            "nodes": {
                "a": {"shell": ["/bin/sh", "-c", script], "next": "b"},
                "b": {"shell": ["/bin/sh", "-c", "sleep 600"], "timeout": "5s", "on_error": {"output": {}}},
            },
            "outputs": {"status": "{{ a.status }}", "stdout": "{{ a.stdout }}"},
        }),
    );
    assert_eq!(done, json!({"status": 7, "stdout": "seen\nme\nlo\n"}));
    assert_eq!(project.read("made").unwrap(), "x\n");
    eventually("the containers are removed", || podman.has_no_containers());
}
