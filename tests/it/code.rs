use serde_json::{Value, json};

use crate::support::{Done, Project};

/// Runs a workflow whose one node is `node`.
fn run(node: Value) -> Done {
    Project::of(&json!({"nodes": {"a": node}}).to_string()).wf(&["run", "w.yaml", "--json"])
}

#[track_caller]
fn output(node: Value) -> Value {
    run(node).exits(0).json()["output"].take()
}

#[track_caller]
fn fails(mut node: Value, kind: &str, message: &str) {
    node["on_error"] = json!({"next": "exit"});
    let error = output(node)["error"].take();
    assert!(error["kind"] == kind && error["message"].as_str().unwrap().contains(message), "{error}");
}

fn python(source: &str) -> Value {
    json!({"code": {"python": source}})
}

fn javascript(source: &str) -> Value {
    json!({"code": {"javascript": source}})
}

#[test]
fn values_survive_the_round_trip_in_both_languages() {
    let with = json!({"z": i64::MAX, "y": i64::MIN, "x": u64::MAX, "f": 0.1, "t": "é\n\0 😀", "l": [null, true, {}]});
    for (language, source) in [
        ("python", "def main(args):\n  print('{{ noise }}')\n  return args['params']"),
        ("python", "async def main(args: Args) -> Output:\n  await asyncio.sleep(0)\n  return Output(args.params)"),
        ("javascript", "const main = ({ params }) => { console.log('{{ noise }}'); return params }"),
        ("javascript", "export async function main(args: Args): Promise<Output> { await 0; return args.params }"),
    ] {
        assert_eq!(output(json!({"code": {language: source, "with": with}})).to_string(), with.to_string(), "{source}");
    }
}

#[test]
fn typescript_runs_with_its_enums_and_parameter_properties() {
    let source = "enum Size { S, M }\nclass Box<T> { constructor(public held: T) {} }
        function main() { total = new Box<number>(Size.M as number).held!; return { total, set: new Set([1]) } }";
    assert_eq!(output(javascript(source)), json!({"total": 1, "set": [1]}));
}

#[test]
fn a_failure_names_the_type_the_message_and_the_line() {
    let typed = "interface A {\n  a: string\n}\n\nasync function main() {\n\n  throw new RangeError('row 7')\n}";
    for (node, message) in [
        (javascript(typed), "line 7 of the code threw RangeError: row 7"),
        (javascript("function main() { throw {a: 1} }"), "threw {\"a\":1}"),
        (javascript("function main() { throw Error('cut ' + '😀'.slice(0, 1)) }"), "threw Error: cut \u{fffd}"),
        (javascript("function main() { const a = {}; a.a = a; throw a }"), "threw [object Object]"),
        (javascript("function main() { throw Symbol('odd') }"), "threw Symbol(odd)"),
        (javascript("function main() { return main() + 1 }"), "RangeError"),
        (javascript("function mian() {}"), "no function `main`"),
        (javascript("const main = () => new Promise(() => {})"), "nothing will settle"),
        (python("def main(args):\n\n  json.loads('x')"), "line 3 of the code raised JSONDecodeError: Expecting"),
        (python("x = 1\ndef main(:"), "line 2 of the code raised SyntaxError"),
        (python("def main(args): sys.exit(3)"), "SystemExit: 3"),
        (python("import os\ndef main(args): os._exit(3)"), "status 3"),
        (python("def main(args): return {'a': object()}"), "type `object`"),
        (python("x = 1"), "no function `main`"),
    ] {
        fails(node, "code", message);
    }
}

#[test]
fn validate_finds_faults_in_javascript_and_in_reads_of_what_it_returns() {
    let workflow = "nodes:
  a:
    code:
      returns: {total: int}
      javascript: |
        function main() {
          return { total: 1 + }
        }
    next: b
  b: {code: {javascript: {file: b.ts}, with: {n: '{{ a.totl }}'}}}";
    let done = Project::of(workflow).file("b.ts", "\nimport dayjs from 'dayjs'").wf(&["validate", "w.yaml"]);
    assert_ne!(done.status, 0);
    done.says("w.yaml:7:").says("line 2 of the JavaScript").says("b.ts:2:").says("no modules").says("`total`");
}

#[test]
fn validate_warns_of_a_syntax_error_in_python() {
    let workflow =
        "nodes:\n  a:\n    code:\n      python: |\n        def main(args):\n          return {'a': 1 +* 2}\n";
    let found = Project::of(workflow).wf(&["validate", "w.yaml", "--json"]).exits(0).json()["diagnostics"].take();
    assert_eq!((&found[0]["line"], &found[0]["severity"]), (&json!(6), &json!("warning")), "{found}");
}

#[test]
fn a_refusal_by_the_sandbox_names_what_lifts_it() {
    fails(python("def main(args): open('made', 'w')"), "code", "`writes: true`");
    if cfg!(target_os = "linux") {
        fails(python("import socket\ndef main(args): socket.socket()"), "code", "`sandbox: {network: true}`");
    }
}

#[test]
fn deeply_nested_javascript_is_an_error_and_no_crash() {
    let project = Project::of("nodes: {a: {code: {javascript: {file: a.js}}}}").file("a.js", "([".repeat(5000));
    project.wf(&["validate", "w.yaml"]).says("syntax error");
}

#[test]
fn a_thrown_null_is_named() {
    fails(javascript("function main() { throw null }"), "sandbox", "the code threw null, or");
}

#[test]
fn a_bad_regular_expression_is_found_before_the_run() {
    let project = Project::of("nodes: {a: {code: {javascript: {file: a.js}}}}").file("a.js", "let a;\na = /(a/");
    project.wf(&["validate", "w.yaml"]).says("syntax error at line 2");
    let lenient =
        r"function main() { return {a: [/^{\-]$/.test('{-]'), /(?<=\p{Lu})[\/]/u.test('É/'), /[\w-.]/.test('-')]} }";
    assert_eq!(output(javascript(lenient)), json!({"a": [true, true, true]}));
}

#[test]
fn the_result_is_an_object_that_fits_returns() {
    let source = "def main(args): return 5\ndef add(a, b=2): return {'sum': a + b}";
    fails(python(source), "value", "add `wrap: value`");
    assert_eq!(output(json!({"code": {"python": source, "wrap": "n", "returns": {"n": "int"}}})), json!({"n": 5}));
    fails(json!({"code": {"python": source, "wrap": "n", "returns": {"n": "string"}}}), "schema", "at /n");
    assert_eq!(output(json!({"code": {"python": source, "function": "add", "with": {"a": 1}}})), json!({"sum": 3}));
}

#[test]
fn calls_share_no_state() {
    let in_python = "import os, tempfile
def main(args):
    mark = tempfile.gettempdir() + '/mark'
    seen = hasattr(json, 'mark') or 'MARK' in os.environ or os.path.exists(mark)
    json.mark = os.environ['MARK'] = 'x'
    if args.params['n'] == 2: open(mark, 'w').close()
    return {'seen': seen}";
    let in_javascript = "function main() { const seen = 'mark' in JSON; JSON.mark = 1; return { seen } }";
    for mut node in [python(in_python), javascript(in_javascript)] {
        node["each"] = json!({"over": [1, 2, 3], "concurrency": 1});
        node["code"]["with"] = json!({"n": "{{ item }}"});
        assert_eq!(output(node)["results"], json!([{"seen": false}, {"seen": false}, {"seen": false}]));
    }
}

#[test]
fn python_that_is_not_forked_for_each_call_shares_no_state_either() {
    for (marks, read) in [
        ("seen.append(1)", "len(seen)"),
        ("kept.append(1)", "len(kept)"),
        ("json.dumps.loads = getattr(json.dumps, 'loads', 0) + 1", "json.dumps.loads"),
        ("json.__dict__.setdefault('n', []).append(1)", "len(json.__dict__['n'])"),
        ("vars(json).setdefault('n', []).append(1)", "len(vars(json)['n'])"),
        ("sys.argv.append('n')", "sys.argv.count('n')"),
    ] {
        let mut node =
            python(&format!("seen = []\nasync def main(args, kept=[]):\n  {marks}\n  return {{'n': {read}}}"));
        node["each"] = json!({"over": [1, 2, 3], "concurrency": 1});
        assert_eq!(output(node)["results"], json!([{"n": 1}, {"n": 1}, {"n": 1}]), "{marks}");
    }
}

#[test]
fn endless_loops_memory_hogs_and_floods_are_stopped() {
    for mut node in [
        python("def main(args):\n  while True: pass"),
        javascript("function main() { for (;;) try { for (;;) {} } catch {} }"),
        javascript("async function main() { for (;;) await 0 }"),
    ] {
        node["timeout"] = json!("300ms");
        fails(node, "timeout", "timed out");
    }
    let hog = "function main() { const all = []; for (;;) all.push(new ArrayBuffer(1e8)) }";
    fails(javascript(hog), "sandbox", "512 MiB of memory");
    let mut hog = python("import time\ndef main(args):\n  held = b'x' * 200_000_000\n  time.sleep(50)");
    hog["sandbox"] = json!({"memory": 100});
    fails(hog, "sandbox", "100 MiB of memory");
    fails(python("def main(args):\n  while True: print('x' * 9999)"), "sandbox", "printed more than 16 MiB");
    fails(python("def main(args): return {'a': 'x' * 70_000_000}"), "sandbox", "returned more than 64 MiB");
    fails(json!({"shell": ["yes"]}), "sandbox", "printed more than 16 MiB");
    let crowd = "i=0; while [ $i -lt 300 ]; do sleep 50 & i=$((i + 1)); done; wait";
    fails(json!({"shell": ["sh", "-c", crowd]}), "sandbox", "256 processes");
}

#[test]
fn a_shell_node_keeps_arguments_apart_and_gives_any_status() {
    let workflow = r#"nodes:
  a:
    shell:
      run: [sh, -c, 'printf "%s|" "$@"; cat; echo oh >&2; exit 3', sh, "a; b $HOME", 1.10, "{{ 1 + 1 }}"]
      stdin: fed"#;
    let done = Project::of(workflow).wf(&["run", "w.yaml", "--json"]).exits(0);
    assert_eq!(done.json()["output"], json!({"status": 3, "stdout": "a; b $HOME|1.10|2|fed", "stderr": "oh\n"}));
    // `timeout` signals a process group of its own.
    assert_eq!(output(json!({"shell": ["sh", "-c", "timeout 0.1 sleep 50; echo $?"]}))["stdout"], "124\n");
    fails(json!({"shell": ["no-such-program"]}), "settings", "cannot start `no-such-program`");
}
