//! What expressions and templates mean, by example and against plain minijinja.

use fastrand::Rng;
use serde_json::json;
use wf::dsl::plan::Action;
use wf::dsl::{Binding, Root, Scope};
use wf::{Compiled, Value};

use crate::diagnostics::compile;
use crate::support::Project;

fn data() -> serde_json::Value {
    json!({
        "n": 7, "low": -3, "half": 0.5, "s": "héllo", "empty": "", "yes": true, "nil": null, "list": [3, 1, 2],
        "map": {"z": 1, "a": {"b": "deep"}}, "big": i64::MAX, "code": "{{ 1 + 1 }}",
        "odd": "a b/c?d=e&f#g", "host": "other.example", "url": "https://other.example/a b?q=1", "path": "/a b/c", "up": "..",
    })
}

/// `input.v` is the data, `env.BASE` is a URL, and no node has run.
struct Given;

impl Scope for Given {
    fn get(&self, root: &Root) -> Option<Value> {
        match root {
            Root::Input => Value::encode(&json!({"v": data()})).ok(),
            Root::Env(name) if &**name == "BASE" => Some("https://shop.example/v1".into()),
            _ => None,
        }
    }
}

/// A file of this node, where `$` is short for `input.v.`.
fn file(node: serde_json::Value) -> Compiled {
    let nodes = json!({"early": {"text": "", "next": "it"}, "it": node});
    compile(
        &json!({"inputs": {"v": "any"}, "allow": ["types", "no_route"], "nodes": nodes})
            .to_string()
            .replace('$', "input.v."),
    )
}

fn arguments(compiled: &Compiled) -> Option<&Binding> {
    match &compiled.plan.graphs.last()?.nodes.get(1)?.action {
        Action::Kind { arguments, .. } => Some(arguments),
        _ => None,
    }
}

fn evaluate(node: serde_json::Value) -> Result<Value, String> {
    let compiled = file(node);
    match arguments(&compiled).filter(|_| !compiled.has_errors()) {
        Some(arguments) => arguments.evaluate(&Given).map_err(|error| error.to_string()),
        None => Err(compiled.render_diagnostics(false)),
    }
}

fn template(source: &str) -> Result<Value, String> {
    evaluate(json!({"set": {"value": source}})).map(|fields| fields.field("value").clone())
}

#[track_caller]
fn gives(examples: &[(&str, &str)]) {
    for (source, wanted) in examples {
        assert_eq!(template(source).map(|value| value.to_json()).as_deref(), Ok(*wanted), "{source}");
    }
}

#[track_caller]
fn fails(examples: &[(&str, &str)]) {
    for (source, wanted) in examples {
        let found = template(source);
        assert!(
            found.as_ref().is_err_and(|why| why.contains(wanted)),
            "{source}: {:?}",
            found.map(|value| value.preview())
        );
    }
}

#[test]
fn a_lone_expression_keeps_its_type_and_all_else_is_text() {
    gives(&[
        ("{{ $n }}", "7"),
        ("{{ $list }}", "[3,1,2]"),
        ("{{ $nil }}", "null"),
        (" {{ $n }}", r#"" 7""#),
        ("{{ $n }}{{ $n }}", r#""77""#),
        ("{{ $list }} {{ $yes }} [{{ $nil }}] {{ $map.a }}", r#""[3,1,2] true [] {\"b\":\"deep\"}""#),
        ("{% if true %}{{ $list }} {{ $yes }} [{{ $nil }}]{% endif %}", r#""[3,1,2] true []""#),
        ("{{ [$yes, $nil, $list] | join('|') ~ $yes }}", r#""true||[3,1,2]true""#),
        ("{% raw %}{{ x }}{% endraw %}{# gone #} {{- $n }}", r#""{{ x }}7""#),
        ("{% for x in $list if x > 1 %}{{ loop.index }}:{{ x }} {% endfor %}", r#""1:3 2:2 ""#),
    ]);
    let leaves = evaluate(json!({"set": {"a": ["{{ $n }}", {"b": "n={{ $n }}"}], "{{ key }}": 1}}));
    assert_eq!(leaves.unwrap().to_json(), r#"{"a":[7,{"b":"n=7"}],"{{ key }}":1}"#);
}

#[test]
fn a_filter_takes_by_position_what_jinjas_does() {
    gives(&[
        ("{{ 'one two three four five' | truncate(10) }}", r#""one...""#),
        ("{{ 'one two three' | truncate(6, true, '!', 0) }}", r#""one t!""#),
        ("{{ $list | sort(true) }}", "[3,2,1]"),
        ("{{ [{'n': [1]}, {'n': [2]}] | join('-', 'n.0') }} {{ $list | join(d='+') }}", r#""1-2 3+1+2""#),
        ("{{ {'a': 2, 'b': 1} | dictsort(false, 'value') }}", r#"[["b",1],["a",2]]"#),
        ("{{ ['a', 'A'] | unique(true) }}", r#"["a","A"]"#),
        ("{{ [{'n': 2}, {'n': 1}] | min(false, 'n') }}", r#"{"n":1}"#),
    ]);
}

#[test]
fn a_number_is_read_from_text_with_space_around_it() {
    gives(&[
        ("{{ '8\\n' | int }}", "8"),
        ("{{ ' 8 ' | int(0) }}", "8"),
        ("{{ ' 0.5\\r\\n' | float }}", "0.5"),
        ("{{ '1, 2' | split(',') | map('int') | sum }}", "3"),
    ]);
}

#[test]
fn what_is_not_there_fails_and_is_named_unless_it_is_tested_or_has_a_default() {
    fails(&[
        ("{{ early.text }}", "`early.text` is not there: `early` has not run"),
        ("a {{ $map.a.c }}", "`input.v.map.a.c` is not there"),
        ("{{ $list[3] }}", "is a list of 3"),
        ("{{ $gone | upper }}", "`input.v.gone` is not there"),
        ("{{ [$gone] }}", "is not there"),
        ("{% if $gone == 1 %}{% endif %}", "is not there"),
        ("{% for x in $gone %}{% endfor %}", "is not there"),
        ("{% for x in [$map] %}{{ x.gone }}{% endfor %}", "`x.gone` is not there"),
        ("{{ [$map] | map(attribute='gone') | list }}", "lacks the attribute"),
        ("{{ env.UNSET }}", "set UNSET in the environment"),
        ("{{ $s > 3 }}", "cannot be ordered"),
    ]);
    gives(&[
        ("{{ early.text.c | default(0) }}", "0"),
        ("{{ $nil.a[0].b | default(0) }}", "0"),
        ("{{ $nil | default(0) }}", "null"),
        ("{{ $empty | default('none', true) }}", r#""none""#),
        ("{{ [early is defined, $gone.a is undefined, not $gone, $gone or 2] }}", "[false,true,true,2]"),
        ("{% if $gone.a %}a{% else %}b{% endif %}", r#""b""#),
    ]);
}

#[test]
fn data_is_never_evaluated_again() {
    gives(&[("{{ $code }}", r#""{{ 1 + 1 }}""#), ("{% set x = $code %}{{ x | trim }}!", r#""{{ 1 + 1 }}!""#)]);
}

#[test]
fn integers_keep_64_bits_and_objects_their_order() {
    gives(&[
        ("{{ $big - 1 }}", "9223372036854775806"),
        ("{{ [$big, $big - 1] | min }}", "9223372036854775806"),
        ("{{ $big == $big - 1 }}", "false"),
        ("{{ [-7 // 2, 7 % -2, 7 / 2, 2 ** 10] }}", "[-4,-1,3.5,1024]"),
        ("{{ $map | list }}", r#"["z","a"]"#),
        ("{{ {'z': 1, 'a': '<'} | tojson | fromjson }}", r#"{"z":1,"a":"<"}"#),
    ]);
    fails(&[("{{ $big * 4 }}", "64 bits"), ("{{ 1 / 0 }}", "divides by zero")]);
}

#[test]
fn a_run_gives_each_name_its_value() {
    let project = Project::of(
        r#"
vars: {n: 1}
nodes:
  a: {set: {x: 1}, next: [a if visits.a < 2, b]}
  b: {each: [p], set: {seen: "{{ [item, index, a.x, visits.a, vars.n, env.WHO, run.id, run.started is string] }}"}, next: c}
  c: {set: {seen: "{{ previous.results[0].seen }}"}}
"#,
    );
    let done = project.env("WHO", "Ada").wf(&["run", "w.yaml", "--id", "one", "--json"]).exits(0);
    assert_eq!(done.json()["output"]["seen"], json!(["p", 0, 1, 2, 1, "Ada", "one", true]));
}

#[test]
fn a_url_encodes_what_follows_its_host_and_is_trusted_only_if_no_data_chose_that() {
    let url = |source: &str| evaluate(json!({"http": {"url": source}})).map(|fields| fields.field("url").clone());
    for (source, text, trusted) in [
        ("https://shop.example/{{ $odd }}", "https://shop.example/a%20b%2Fc%3Fd%3De%26f%23g", true),
        ("https://shop.example?q={{ $s }}", "https://shop.example?q=h%C3%A9llo", true),
        ("{{ env.BASE }}/{{ $n }}?up={{ $up }}", "https://shop.example/v1/7?up=..", true),
        ("https://shop.example{{ $path }}", "https://shop.example/a%20b/c", true),
        (
            "https://shop.example/{% for x in [$s, '/'] %}{{ x }},{% endfor %}",
            "https://shop.example/h%C3%A9llo,%2F,",
            true,
        ),
        ("https://{{ 'a' if $yes else 'b' }}.example/", "https://a.example/", true),
        ("{{ $url }}", "https://other.example/a b?q=1", false),
        ("https://{{ $host }}/x", "https://other.example/x", false),
        ("https://shop.{{ $host }}", "https://shop.other.example", false),
        ("https://shop.example{{ '@' ~ $host }}", "https://shop.example%40other.example", false),
        ("https://shop.example:{{ $n }}/", "https://shop.example:7/", false),
        ("{% set u = $url %}{{ u }}", "https://other.example/a b?q=1", false),
        ("{{ $gone | default(env.BASE) }}", "https://shop.example/v1", false),
    ] {
        assert_eq!(url(source), Ok(wf::object! {"text": text, "trusted": trusted}), "{source}");
    }
    assert!(url("https://shop.example/a/{{ $up }}/b").unwrap_err().contains("`..`"));
}

#[test]
fn an_item_of_a_list_in_the_file_may_name_a_local_host() {
    let server = crate::support::Server::echoing();
    let (written, given) = (format!("['{}']", server.url()), "'{{ [input.query] }}'");
    for node in [
        "{each: OVER, http: '{{ item }}/a'}",
        "{batch: {over: OVER, nodes: {b: {http: '{{ item }}/a'}}}}",
        "{loop: {over: OVER, as: host, nodes: {b: {each: [1], http: '{{ host }}/a'}}}}",
    ] {
        let run = |over| {
            let file = format!("inputs: {{query: string}}\nnodes:\n  a: {}", node.replace("OVER", over));
            Project::of(&file).wf(&["run", "w.yaml", "--query", &server.url()])
        };
        run(written.as_str()).exits(0);
        run(given).exits(1).says("is not a public host");
    }
    assert_eq!(server.received().len(), 3);
}

/// A random expression that gives a number (`i`), text (`s`), bool (`b`) or list (`l`).
///
/// It leaves out where we differ from minijinja on purpose: operands of mixed types, which we refuse; a bool, null or list
/// as text, which we show as JSON; and `//` and `%` by a negative number, which we round down as Python does.
fn random(rng: &mut Rng, kind: char, depth: u32) -> String {
    let (leaves, forms) = match kind {
        'i' => (
            "0;1;2;10;$n;$low;$map.z;$map['z'];$list[-1];$list.0",
            "(@i + @i);(@i - @i * @i);(@i - @i - @i);(@i // 3);(@i % 4);(-@i);(@i ** 2);(-@i | abs);(@l | length);(@s | length);\
             (@l | sum);(@i if @b else @i);(@i if @b else @i if @b else @i);(@i or @i);(@i and @i);(@i | default(9));@s.count('l')",
        ),
        's' => (
            "'';'a';\"B c\";'it\\'s\\n';$s;$map.a.b;$code",
            "(@s ~ @i);(@s + @s);(@s ~ @i * 2);(@s * 2);(@s | upper);(@s | trim | title);(@s | replace('l', @s));@s[1:];@s[:-2];\
             @s[::-1];(@l | join(@s));(@s or @s);(@i | string);@s.strip();{'k': @s}.k",
        ),
        'b' => (
            "true;false;$yes",
            "(@i < @i);(@i <= @i < @i);(@i == @i);(@i / 2 >= $half);(@s > @s);(@s != @s);(@l == @l);(@l < @l);(@i in @l);\
             (@s not in @s);(@s in $map);(not @i);(not @i == @i);(@b or @b and @b);(not @b and @b);(@i is odd);\
             (@i is not divisibleby 3);(@i * 0 == 0 and @i is even);@s.startswith(@s)",
        ),
        _ => (
            "[];$list;[1, 2];range(4) | list",
            "[@i, @i];((@l) + (@l));(@l | sort);(@l | reverse | list);(@l)[@i:];(@l)[:@i];(@l)[::2];(@l | select('odd') | list);\
             (@l | unique | list);(@l | map('abs') | list)",
        ),
    };
    let choices: Vec<&str> = if depth == 0 || rng.u8(..5) == 0 { leaves } else { forms }.split(';').collect();
    let mut parts = choices[rng.usize(..choices.len())].split('@');
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |built, part| built + &random(rng, part.chars().next().unwrap(), depth - 1) + &part[1..])
}

#[test]
fn an_expression_gives_what_minijinja_gives_wherever_it_stands() {
    let mut plain = minijinja::Environment::new();
    plain.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    let mut rng = Rng::with_seed(1);
    for kind in "isbl".chars().cycle().take(800) {
        let source = random(&mut rng, kind, 3);
        let reference = format!(
            "{{% set input = {{'v': {}}} %}}{{{{ ({source}) | tojson }}}}",
            data().to_string().replace("null", "none")
        );
        let wanted = plain
            .render_str(&reference.replace('$', "input.v."), ())
            .unwrap_or_else(|error| panic!("{source}: {error}"));
        let wanted = Value::parse_json(&wanted).unwrap();

        let set = json!({
            "alone": format!("{{{{ {source} }}}}"),
            "between": format!("<{{{{ {source} }}}}>"),
            "tags": format!("{{% set x = {source} %}}<{{{{ x }}}}>{{% if {source} %}}{{{{ {source} }}}}{{% endif %}}"),
        });
        let compiled = file(json!({"set": set, "next": format!("exit if {source}")}));
        assert_eq!(compiled.render_diagnostics(false), "");
        let found = arguments(&compiled).unwrap().evaluate(&Given).unwrap_or_else(|error| panic!("{source}: {error}"));
        let shown_if_true = if wanted.is_true() { wanted.to_string() } else { String::new() };
        let all = wf::object! {"alone": &wanted, "between": format!("<{wanted}>"), "tags": format!("<{wanted}>{shown_if_true}")};
        assert_eq!(found, all, "{source}");
        let guard = compiled.plan.main_graph().nodes[1].routes[0].guard.as_ref().unwrap();
        assert_eq!(guard.holds(&Given), Ok(wanted.is_true()), "{source}");
    }
}

#[test]
fn a_value_that_would_be_huge_is_refused() {
    fails(&[
        ("{{ 'a' * 10 ** 12 }}", "larger than"),
        ("{{ [1] * 10 ** 18 }}", "larger than"),
        ("{{ range(10 ** 12) }}", "too many"),
        ("{{ [1] | batch(10 ** 12, 0) }}", "more than 10 million items"),
        ("{{ ('a' * 100000) | replace('a', 'b' * 100000) }}", "larger than"),
        ("{{ ('a' * 100000).replace('', 'b' * 100000) }}", "larger than"),
        ("{{ ('b' * 100000).join([''] * 100000) }}", "larger than"),
        ("{{ '{:999999999999}'.format(1) }}", "larger than"),
        ("{{ (['a\\nb'] * 9000) | map('indent', 100000) | list }}", "larger than"),
        ("{% set x = 'a' * 10 ** 7 %}{% for _ in range(1000) %}{{ x }}{% endfor %}", "larger than"),
    ]);
}

/// The stack of a thread that tokio or rayon starts.
fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}

/// Gives `text` as each thing that the compiler parses, and evaluates what comes of it. Says whether any was a fault.
fn is_refused_somewhere(text: &str) -> bool {
    let as_template = |text: String| json!({"set": {"value": text}});
    let nodes = [
        as_template(text.to_owned()),
        as_template(format!("{{{{ {text} }}}}")),
        json!({"http": {"url": text}}),
        json!({"next": [text, format!("exit if {text}")]}),
        json!({"llm": {"prompt": "", "schema": text}}),
    ];
    let refused = nodes.map(|node| evaluate(node).is_err());
    !compile(text).render_diagnostics(false).is_empty() | refused.contains(&true)
}

#[test]
fn nothing_deep_or_long_overflows_the_stack() {
    on_a_small_stack(|| {
        let nestings = "(@);[@];{1:@};$list[@];1|d(@);range(@);not @;-@;@+1;@ and 1;1<@;@|abs;@.a;@[0];@ if 1;1 if 0 else @;@ is odd;\
                        not not not not ----(@)|abs|abs;list<@>;{a: @};{% if 1 %}@{% endif %};{% for x in [1] %}@{% endfor %};\
                        {% with x=1 %}@{% endwith %};{% if 0 %}{% else %}@{% endif %};- @;? @;a & @";
        for (before, after) in nestings.split(';').filter_map(|nesting| nesting.split_once('@')) {
            for depth in [11, 21, 49, 140, 198, 1000] {
                assert!(is_refused_somewhere(&format!("{}1{}", before.repeat(depth), after.repeat(depth))));
            }
        }
        let branches = |count| {
            let innermost = format!("{{% if 0 %}}{}{{% else %}}x", "{% elif 0 %}".repeat(count));
            template(&format!("{}{innermost}{}", "{% if 1 %}".repeat(139), "{% endif %}".repeat(140)))
        };
        assert_eq!(branches(256), Ok("x".into()));
        assert!(branches(3000).unwrap_err().contains("more than 256 `elif` tags"));

        // The deepest expression, in the deepest brackets, in the deepest bodies.
        let deepest = format!("'{{{{ {}1{}{} }}}}'", "[".repeat(21), "|abs".repeat(44), "]".repeat(21));
        let nested = (0..19).fold(format!("{{text: {deepest}}}"), |inner, level| {
            format!("{{loop: {{times: 1, nodes: {{n{level}: {inner}}}}}}}")
        });
        assert_eq!(compile(&format!("nodes: {{top: {nested}}}")).render_diagnostics(false), "");
        assert!(template(deepest.trim_matches('\'')).is_ok());
    });
}

#[test]
fn no_random_text_or_damaged_file_panics() {
    on_a_small_stack(|| {
        let pieces: Vec<&str> = "{{;}};{%;%};{#;#};{;};(;);[;];<;>;';\";\\;\\u;|;.;,;:;: ;- ;-;*;**;%;~;&;?;=; ;\n;\n  ;\t;\r;\0;#;!;é;语;🙂;0;1;\
             9223372036854775807;1e308;if ;else ;not ; in ; is ;for x;endfor;raw;set ;list;int;$s;$list;vars;it;exit;default;\
             api_key: ;://;@;sk-;&a ;*a;<<: ;null;nodes:;next: ;each: ;loop: "
            .split(';')
            .collect();
        let valid = "vars: {n: 0}\ninputs: {q: 'list<{a: int?}>'}\nnodes:\n  a: {next: b & c}\n  b: {text: \"é {{ input.q[0].a }}\", next: d}\n  \
             c:\n    loop: {while: vars.n < 2, nodes: {e: {assign: {n: '{{ vars.n + 1 }}'}}}}\n    next: d\n  \
             d: {llm: '{% if b %}{{ b.text }}{% endif %}', on_error: {next: a}, next: [a if d.text == 'x', exit]}\n";
        assert_eq!(compile(valid).render_diagnostics(false), "");
        let mut rng = Rng::with_seed(2);
        for _ in 0..500 {
            let text: String = (0..rng.usize(1..10)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            assert!(is_refused_somewhere(&text), "{text}");
            let start = valid.floor_char_boundary(rng.usize(..valid.len()));
            let mut damaged = valid.to_owned();
            damaged.replace_range(
                start..valid.floor_char_boundary(start + rng.usize(..8)),
                pieces[rng.usize(..pieces.len())],
            );
            let compiled = compile(&damaged);
            for diagnostic in &compiled.diagnostics {
                assert!(diagnostic.render(&compiled.sources, false).contains("w.yaml:"), "{damaged}");
            }
        }
    });
}
