//! Every fault that the compiler reports, with the source above the message; and valid files, which get none.

use std::path::Path;

use wf::dsl::files::Memory;
use wf::{Compiled, Engine, Settings};

use crate::support::Project;

/// Compiles `w.yaml`, beside a few files for it to name.
pub fn compile(source: &str) -> Compiled {
    static ENGINE: std::sync::LazyLock<Engine> = std::sync::LazyLock::new(|| Engine::new(Settings::default()));
    let files = [
        ("w.yaml", source),
        ("greet.yaml", "inputs: {who: string, times: int?}\nnodes: {a: {text: Hi}}\noutputs: {line: '{{ a.text }}'}"),
        ("back.yaml", "nodes: {again: {workflow: w.yaml}}"),
        ("prompt.md", "Answer this:\n\n{{ input.qeury }}\n"),
    ];
    ENGINE.compile(Path::new("w.yaml"), &Memory::from_iter(files))
}

/// One snapshot, of each source and all that is said of it.
macro_rules! faults {
    ($($name:ident: [$($source:expr),* $(,)?])*) => {$(
        #[test]
        fn $name() {
            let shown = |source: &str| {
                let compiled = compile(source);
                assert!(!compiled.diagnostics.is_empty(), "no fault in:\n{source}");
                format!("━━━━━━━━\n{source}\n────────\n{}", compiled.render_diagnostics(false))
            };
            insta::with_settings!({omit_expression => true}, {
                insta::assert_snapshot!([$(shown(&$source)),*].concat());
            });
        }
    )*};
}

/// A file whose one node shows this template.
fn text(template: &str) -> String {
    format!("inputs: {{query: string, n: int, tags: list<string>}}\nnodes:\n  a:\n    text: |-\n      {template}")
}

/// A file with these nodes, one to a line.
fn nodes(lines: &str) -> String {
    format!("nodes:\n  {}", lines.replace('\n', "\n  "))
}

fn top(keys: &str) -> String {
    format!("{keys}\nnodes: {{a: {{text: Hi}}}}")
}

faults! {
    yaml: [
        "", "just a sentence", "- a\n- b",
        "```yaml\nnodes: {a: {text: Hi}}\n```",
        "name:\u{a0}pasted\nnodes: {a: {text: Hi}}",
        "nodes:\n\ta: {text: Hi}",
        "nodes:\n\u{a0}\u{a0}a:\n    text: Hi",
        "nodes:\n  a:\n    text: Hi\n   next: b",
        nodes("a: {text: \"Hi}\nb: {text: Bye}"),
        nodes("a:\n  text: {{ run.id }}"),
        nodes("a:\n  text: {{ run.id }} and more"),
        nodes("a:\n  text: {% if run %}x{% endif %}"),
        nodes("a: {text: Hi {{ run.id }}}"),
        nodes("a:\n  text: Note: this"),
        nodes("a:\n  text: Close issue #12 today"),
        nodes("a:\n  text: #general"),
        nodes("a:\n  text: !important news"),
        nodes("a: {llm: {prompt: Hello, dear reader}}"),
        nodes("a:\n  text:Hi"),
        nodes("a: {text: Hi}\na: {text: Bye}"),
        nodes("a: {set: {[1]: 2}}"),
        nodes("a: {set: &x {b: *x}}"),
        nodes("a: {set: *nowhere}"),
        nodes("a: {set: {<<: 3}}"),
        "nodes: {a: {text: Hi}}\n---\nnodes: {b: {text: Hi}}",
        nodes(&format!("a: {{set: {}{}}}", "[".repeat(64), "]".repeat(64))),
    ]
    top_level: [
        "name: empty", "node: {a: {text: Hi}}", "nodes: [a, b]",
        "name: [a]\ninput: {query: string}\nnodes: {a: {text: '{{ input.query }}'}}",
        top("start: b"),
        top("outputs: '{{ a.text }}'\nvars: [count]"),
        top("limits: {token: 5, visits: 0, cost: free, time: soon}"),
        top("allow: [unreachble]"),
        top("inputs:\n  a: str\n  b: list<int\n  c: [string]\n  d: list<>\n  e:"),
        top("inputs:\n  a: {type: int, default: many}\n  b: {type: string, required: true}"),
        top("inputs:\n  a: {type: '\"low\" | \"high\"', default: hihg}"),
        "inputs: [query]\nnodes: {a: {text: '{{ input.query }}'}}",
        "models: {fast: {model: m, url: x}}\nnodes: {a: {llm: {prompt: Hi, model: fsat}}}",
    ]
    node_keys: [
        nodes("a: Hello"),
        nodes("a: {txet: Hi, next: b}\nb: {text: '{{ a.text }}'}"),
        nodes("a: {text: Hi, nxet: b}\nb: {text: '{{ a.text }}'}"),
        nodes("a: {text: Hi, set: {b: 1}}"),
        nodes("a:\n  llm: {prompt: Hi}\n  system: Be brief"),
        nodes("a:\n  llm:\n    prompt: Hi\n    next: b\nb: {text: Bye}"),
        nodes("a: {llm: {promt: Hi, temperature: warm}}"),
        nodes("a: {text: {split: x}}"),
        nodes("a: {json: {parse: x, stringify: y}}"),
        nodes("a: {http: {method: GET}}"),
        nodes("a: {http: {url: shop.example}}"),
        nodes("a: {ask: {prompt: Which, options: []}}"),
        nodes("a: {wait: 1s, retry: often, timeout: soon, idempotent: yes, on_error: ignore}"),
        nodes("input: {next: 2nd}\n2nd: {next: exit}\nexit: {text: Bye}"),
        nodes("a: {llm: {prompt: Hi, schema: {type: object, propertys: {}}}}"),
        nodes("a: {llm: {prompt: Hi, schema: {type: object, required: 3}}}"),
    ]
    routes: [
        nodes("a: {next: reveiw}\nreview: {text: Hi}"),
        nodes("a: {next: end}"),
        nodes("a: {next: [b, c]}\nb: {}\nc: {}"),
        nodes("a: {next: [b, c if run.id]}\nb: {}\nc: {}"),
        nodes("a: {next: b & b}\nb: {}"),
        nodes("a:\n  next: b, c\nb: {}\nc: {}"),
        nodes("a: {next: b &}\nb: {}"),
        nodes("a: {next: [{to: b}]}\nb: {}"),
        nodes("a: {next: [b if run.id = 'x', b if run.id && true, exit]}\nb: {}"),
        nodes("a: {next: break}"),
        nodes("a: {next: exit if run.id == 'x'}"),
    ]
    expressions: [
        text("{{ input.query"), text("{{ }}"), text("{{ input. }}"), text("{{ 'open }}"), text("{{ input.n ? 1 : 2 }}"),
        text("{{ (1 + 2 }}"), text("{# note"), text("{% iff x %}"), text("{% if input.n %}x"), text("{% if input.n }}x"),
        text("{% for tag of input.tags %}{% endfor %}"), text("{% raw %}x"),
        text("{{ 99999999999999999999 }} "), text("{{ input.tags[] }}"), text("{{ 2(3) }}"),
        text(&format!("{{{{ {}1{} }}}}", "(".repeat(23), ")".repeat(23))),
        text(&format!("{{% if 0 %}}{}", "{%elif 0%}".repeat(257))),
        text(&format!("{{{{ 1{} }}}}", "+1".repeat(201))),
    ]
    names: [
        text("{{ query }} {{ inptu.n }} {{ nobody }}"),
        text("{{ input.qeury }} {{ item }} {{ env }} {{ visits.b }} {{ vars.count }}"),
        text("{{ input.query | uper }} {{ len(input.tags) }} {{ input.n is evn }} {{ input.query.trim() }}"),
        text("{{ secret.TOKEN | upper }}"),
        nodes("my-node: {text: Hi, next: b}\nb: {text: '{{ my-node.text }}'}"),
        nodes("a: {text: '{{ input.query }}'}"),
        "vars: {count: 0}\nnodes: {a: {assign: {cuont: '{{ count }}'}}}",
        "inputs: {query: string}\nnodes: {a: {llm: {prompt: {file: prompt.md}}}}",
        nodes("a: {llm: {prompt: {file: promt.md}}}"),
    ]
    types: [
        text("{{ input.query > 3 }} {{ input.n == '3' }} {{ input.query + 1 }} {{ 1 in input.n }}"),
        text("{{ input.tags.length }} {{ input.tags.name }} {{ input.query.name }} {{ input.n[0] }}"),
        nodes("a: {llm: {prompt: Hi}, next: b}\nb: {text: '{{ a.txet }} {{ a.data.score }}'}"),
        nodes("a: {llm: {prompt: Hi, schema: {score: int}}, next: b}\nb: {text: '{{ a.score }}'}"),
        nodes("a:\n  ask: {prompt: Go, options: [yes, no]}\n  next: [exit if a.answer == 'Yes', exit]"),
        nodes("a: {text: Hi, each: 'id {{ run.id }}'}"),
    ]
    order: [
        nodes("a: {text: '{{ b.text }} {{ a.text }}', next: b}\nb: {text: Hi}"),
        nodes("a: {next: b & c}\nb: {text: Hi}\nc: {text: '{{ b.text }}'}"),
        nodes("a: {next: [b if run.id, c]}\nb: {text: Hi}\nc: {text: '{{ b.text }}'}"),
        nodes("a: {next: [b if run.id, c]}\nb: {text: Hi, next: c}\nc: {text: '{{ b.text }}'}"),
        nodes("a: {next: [b if run.id, c]}\nb: {text: Hi, next: c}\nc: {next: [exit if b is defined, d]}\nd: {text: '{{ b.text }}'}"),
        nodes("a: {next: [b & c if run.id, c]}\nb: {text: Hi, next: d}\nc: {next: d}\nd: {text: '{{ b.text }}'}"),
        nodes("a: {text: Hi}\nb: {text: '{{ a.text }}', next: c}\nc: {}"),
        nodes("a: {next: b}\nb: {next: a}"),
        nodes("a: {next: b & c}\nb: {next: d}\nc: {next: d}\nd: {next: [b if run.id, c if run.started, exit]}"),
        nodes("a: {next: b & c}\nb: {next: [a if run.id, exit]}\nc: {}"),
        "vars: {n: 0}\n".to_owned() + &nodes("a: {next: b & c}\nb: {assign: {n: 1}, next: d}\nc: {text: '{{ vars.n }}', next: d}\nd: {}"),
    ]
    bodies: [
        nodes("a: {loop: {nodes: {b: {}}}}"),
        nodes("a: {loop: {times: 2}}"),
        nodes("a: {loop: {times: 2, as: input, nodes: {a: {next: c}}}, next: c}\nc: {}"),
        nodes("a: {loop: {while: b.text, nodes: {b: {text: Hi}}}}"),
        nodes("a: {batch: {over: items, concurrency: 0, nodes: {b: {}}}}"),
        "vars: {n: 0}\nnodes: {a: {batch: {over: [1], nodes: {b: {assign: {n: 1}}}}}}",
    ]
    calls: [
        nodes("a: {workflow: gret.yaml, next: b}\nb: {text: '{{ a.line }}', next: c}\nc: {workflow: {name: gret}}"),
        nodes("a: {workflow: {file: greet.yaml, with: {woh: Ada, times: twice}}}"),
        nodes("a: {workflow: greet.yaml, next: b}\nb: {text: '{{ a.lines }}'}"),
        nodes("a: {workflow: back.yaml}"),
        nodes("a: {agent: {prompt: Hi, tools: [read_flie, read_file, read_file, 3, wf_gret]}}"),
        nodes("a: {tool: {name: read_file, with: {pth: x}}, next: b}\nb: {tool: {with: {}}, next: c}\nc: {tool: exit_task}"),
    ]
}

#[test]
fn valid_files_get_no_diagnostic() {
    let valid = [
        // A join, also inside a cycle, and after a choice within one branch.
        nodes("a: {next: b & c}\nb: {text: x, next: d}\nc: {text: y, next: d}\nd: {text: '{{ b.text }}{{ c.text }}'}"),
        nodes(
            "a: {next: b & c}\nb: {text: x, next: d}\nc: {text: y, next: d}\nd: {text: '{{ b.text }}{{ c.text }}', next: [a if visits.d < 2, exit]}",
        ),
        nodes(
            "a: {next: b & c}\nb: {next: [e if run.id, f]}\ne: {next: f}\nf: {text: x, next: d}\nc: {next: d}\nd: {text: '{{ f.text }}'}",
        ),
        nodes("a: {next: b & c}\nb: {text: x}\nc: {text: y}") + "\noutputs: {both: '{{ b.text }}{{ c.text }}'}",
        // What may not have run, read with care.
        nodes(
            "a: {text: '{% if b is defined %}{{ a.text }}{% endif %}', next: b}\nb: {text: x, next: [a if visits.b < 2, exit]}",
        ),
        "limits: {tokens: 32000 #16000\n  }\nnodes: {a: {text: x}}".to_owned(),
        nodes(
            "a: {text: '{% if b is defined %}{{ b.text }}{% endif %}', next: b}\nb: {text: x, next: [a if visits.b < 2, exit]}",
        ),
        nodes(
            "a: {text: \"{{ b.text | default('') }}{{ b.text if visits.b else '' }}\", next: b}\nb: {text: x, next: [a if visits.b < 2, exit]}",
        ),
        nodes(
            "a: {next: [b if run.id, c]}\nb: {text: x, next: c}\nc: {next: [d if b is defined, exit]}\nd: {text: '{{ b.text }}'}",
        ),
        nodes(
            "a: {next: [b if run.id, c]}\nb: {text: x, next: c}\nc: {next: [exit if b is not defined, exit if b.text == 'y', d]}\nd: {text: '{{ b.text }}'}",
        ),
        nodes(
            "a: {next: [b if run.id, c]}\nb: {text: x, next: d}\nc: {text: y, next: d}\nd: {merge: {text: ['{{ b.text }}', '{{ c.text }}']}}",
        ),
        nodes(
            "a: {next: [b if run.id, c]}\nb: {text: x, next: c}\nc: {next: [d if visits.b > 0, exit]}\nd: {text: '{{ b.text }}'}",
        ),
        nodes(
            "a: {next: [b if run.id, c]}\nb: {text: x, next: c}\nc: {next: [exit if b is defined, exit if b is not defined]}",
        ),
        // on_error
        nodes("a: {fail: x, on_error: {output: {text: y}}, next: b}\nb: {text: '{{ a.text }}'}"),
        nodes("a: {llm: x, on_error: {next: b}}\nb: {text: '{{ a.error.message }} {{ previous.error.kind }}'}"),
        // Guards that cover every case.
        nodes("a: {set: {n: 1}, next: [exit if a.n > 1, exit if a.n <= 1]}"),
        nodes("a: {set: {n: 1}, next: [exit if a.n > 1, exit if a.n < 1, exit if a.n == 1]}"),
        nodes("a: {ask: {prompt: x, options: [yes, no]}, next: [exit if a.answer == 'yes', exit if a.answer == 'no']}"),
        // Bodies.
        nodes(
            "a: {loop: {while: vars.n < 3, vars: {n: 0}, nodes: {b: {assign: {n: '{{ vars.n + 1 }}'}, next: [break if index > 5, exit]}}}, next: c}\nc: {text: '{{ a.vars.n }} {{ a.results[0].n }}'}",
        ),
        nodes(
            "a: {batch: {over: [[1]], as: row, where: result.results, nodes: {b: {each: '{{ row }}', set: {n: '{{ item + row[0] }}'}}}}}",
        ),
        nodes("a: {loop: {over: [1], nodes: {b: {text: x}}, collect: '{{ b.text }}'}}"),
        // Types that are not known, or that change.
        "inputs: {a: string?, b: {default: 3}, c: 'list<{n: int?}>'}\n".to_owned()
            + &nodes("x: {text: '{{ input.a }}{{ input.b + 1 }}{{ input.c[0].n | default(0) + 1 }}'}"),
        "vars: {best: null, seen: [], by_name: {}}\n".to_owned()
            + &nodes(
                "a: {text: \"{{ vars.best.n | default(0) }} {{ vars.seen[0].n | default(0) }} {{ vars.by_name.ada | default(0) }}\"}",
            ),
        "inputs: {options: {default: {}}}\n".to_owned() + &nodes("a: {text: '{{ input.options.deep }}'}"),
        nodes("a: {set: {rows: [{n: 1}, {n: 2, m: 3}]}, next: b}\nb: {text: '{{ a.rows[1].m }}'}"),
        nodes(
            "a: {text: \"{{ run.id * 2 ~ (['a'] * 2) }}{% set ns = namespace(n=0) %}{% for k, v in run.items() %}{% set ns.n = ns.n + loop.index %}{% endfor %}\"}",
        ),
        "inputs: {вопрос: string}\n".to_owned()
            + &nodes("准备: {text: '{{ input.вопрос }}', next: उत्तर}\nउत्तर: {text: '{{ 准备.text }}'}"),
        nodes(
            "a: {workflow: {name: greet, with: {who: Ada}}, next: b}\nb: {agent: {prompt: '{{ a.line }}', tools: [wf_greet]}, next: [a, exit]}",
        ),
        nodes("a:\n  text: Hello # a comment\n  next: exit  #another\n  retry: 2 #times"),
    ];
    let said: String = valid.iter().map(|source| compile(source).render_diagnostics(false)).collect();
    assert!(said.is_empty(), "{said}");
}

#[test]
fn allow_turns_off_only_the_check_that_it_names() {
    let source = nodes("a: {next: exit if run.id == 'x'}\nb: {}") + "\nallow: [unreachable]";
    let checks: Vec<_> = compile(&source).diagnostics.iter().map(|diagnostic| diagnostic.check).collect();
    assert_eq!(checks, [Some("no_route")]);
}

#[test]
fn no_diagnostic_shows_a_key() {
    const KEY: &str = "Zq7xW2pLm9Rt4vB8";
    let sources = [
        top("models: {m: {api_key: KEY, oops: 1}}"),
        top("models: {m: {api_key: \"Bearer KEY\", oops: 1}}"),
        top("models:\n  m:\n    apiKey: KEY"),
        top("models:\n  m:\n    api-key: KEY"),
        top("models:\n  m:\n    api_kye: sk-KEY"),
        top("models:\n  m:\n    api_key: >-\n      KEY\n    api_key: other"),
        top("models:\n  m:\n    api_key: &key KEY\n    api_key: other"),
        top("models:\n  api_key:KEY"),
        top("models:\n  m: {api_key:KEY}"),
        top("models:\n  m:\n    api_key: \"KEY"),
        top("{\"models\": {\"m\": {\"api_key\":\"KEY\", \"oops\": 1}}}"),
        nodes("a: {http: {url: x, headers: {Authorization: Bearer KEY}}}"),
        nodes("a: {http: {url: x, headers: {X-Auth-Token: KEY}}}"),
        nodes("a: {http: {url: 'x?access_token=KEY&b=1'}}"),
        nodes("a: {http: {url: 'ftp://ada:KEY@shop.example'}}"),
        nodes("a: {http: {url: 'https://shop.example', headers: 'Authorization: Bearer KEY'}}"),
    ];
    for source in sources {
        let compiled = compile(&source.replace("KEY", KEY));
        let json: Vec<_> = compiled.diagnostics.iter().map(|diagnostic| diagnostic.locate(&compiled.sources)).collect();
        let said = compiled.render_diagnostics(false) + &serde_json::to_string(&json).unwrap();
        assert!(compiled.has_errors() && !said.contains(KEY), "{said}");
    }
}

#[test]
fn of_several_broken_settings_the_first_is_reported() {
    let project = Project::new().file("w.yaml", "nodes: {a: {text: x}}");
    let mut files = vec!["w.yaml"; 30];
    files.push("first/w.yaml");
    files.extend(["later/w.yaml"; 33]);
    for folder in ["first", "later"] {
        project.write(&format!("{folder}/w.yaml"), "nodes: {a: {text: x}}");
        project.write(&format!("{folder}/wf.toml"), "[");
    }
    project.wf(&[&["validate"], &files[..]].concat()).exits(2).says("first/wf.toml");
}

#[test]
fn a_fault_deep_in_the_arguments_of_filters_and_tests_is_parsed_once() {
    // Parsed again at each level, these would take hours.
    for (open, close) in [("1 | d(", ")"), ("1 is eq(", ")"), ("1 is in [", "]")] {
        let file = format!("nodes: {{a: {{text: '{{{{ {}1 2{} }}}}'}}}}", open.repeat(22), close.repeat(22));
        let shown = compile(&file).render_diagnostics(false);
        assert!(shown.contains("expected an operator or a closing bracket, found `2"), "{shown}");
    }
}

#[test]
fn a_long_chain_of_nots_is_refused_before_it_is_built() {
    let shown = |link: &str, count| {
        compile(&format!("nodes: {{a: {{text: '{{{{ {}true }}}}'}}}}", link.repeat(count))).render_diagnostics(false)
    };
    assert!(shown("true == not ", 20_000).contains("more than 16 of `not`"));
    assert_eq!(shown("true and not ", 40), "");
}

#[test]
fn the_name_in_a_filter_tag_is_checked() {
    let shown = |name: &str| {
        let file = format!("nodes: {{a: {{text: '{{% filter {name} %}}a{{% endfilter %}}'}}}}");
        compile(&file).render_diagnostics(false)
    };
    assert_eq!(shown("upper"), "");
    assert!(shown("uper").contains("did you mean `upper`?"));
    assert!(shown("show").contains("write `value | show`"));
}

#[test]
fn a_huge_name_is_not_compared_with_others() {
    let nearest = |length| wf::dsl::suggest::nearest(&"a".repeat(length), ["a".repeat(length + 1)]);
    assert!(nearest(200).is_some());
    assert_eq!(nearest(30_000), None);
}

#[test]
fn python_that_is_indented_without_end_is_left_to_python() {
    let blocks: String = (0..600).map(|level| format!("{}if x:\n", " ".repeat(level))).collect();
    let python = format!("{blocks}{}x = 'a'", " ".repeat(600));
    let file = serde_json::json!({"nodes": {"a": {"code": {"python": python}}}});
    crate::support::Project::of(&file.to_string()).wf(&["validate", "w.yaml"]).exits(0);
}
