//! Reads Python without running it: its top-level functions, its imports and its faults of syntax.

use std::collections::HashSet;
use std::ops::Range;

use tree_sitter::{Node, Parser, Tree};

use crate::types::Type;
use crate::value::Value;
use crate::{object, schema};

/// A hint that nests deeper says nothing more.
const DEEPEST_HINT: usize = 8;
/// The grammar's scanner overruns its buffer, and aborts, from 384 levels of indentation. Python allows 100.
const MOST_INDENTATIONS: usize = 380;
const KEYWORDS: &str = "False None True and as assert async await break class continue def del elif else except \
    finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";

pub(super) struct Function {
    pub(super) name: String,
    pub(super) doc: String,
    /// A JSON Schema of its keyword arguments.
    pub(super) parameters: Value,
}

/// The name of the function that supplies the tool `name`.
pub(super) fn identifier(name: &str) -> String {
    let plain = name.replace(|letter: char| !letter.is_alphanumeric(), "_");
    match plain.starts_with(char::is_alphabetic) {
        true if is_identifier(&plain) && plain != "main" => plain,
        true => plain + "_",
        false => format!("tool_{plain}"),
    }
}

pub(super) fn is_identifier(name: &str) -> bool {
    name.starts_with(|letter: char| letter.is_alphabetic() || letter == '_')
        && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
        && !KEYWORDS.split(' ').any(|keyword| keyword == name)
}

/// The functions that can be made out, and whether all of the file could be parsed.
pub(super) fn functions(source: &str) -> (Vec<Function>, bool) {
    let Some(tree) = parse(source) else { return (Vec::new(), false) };
    let statements = children(tree.root_node()).into_iter();
    let undecorated = statements.map(|statement| statement.child_by_field_name("definition").unwrap_or(statement));
    let definitions = undecorated.filter(|statement| statement.kind() == "function_definition");
    (definitions.filter_map(|definition| function(definition, source)).collect(), !tree.root_node().has_error())
}

/// The place of the first fault of syntax, and a message.
pub(in crate::lower) fn fault(source: &str) -> Option<(Range<usize>, String)> {
    let tree = parse(source)?;
    let mut node = Some(tree.root_node()).filter(Node::has_error)?;
    while let Some(inner) = node.children(&mut tree.walk()).find(Node::has_error) {
        node = inner;
    }
    let message = format!("the Python seems to have a syntax error at line {}", node.start_position().row + 1);
    let start = node.start_byte().min(source.trim_end().len());
    Some((start..start + 1, message))
}

/// The first name of each module that is imported, anywhere in the file.
pub(super) fn imports(source: &str) -> Vec<&str> {
    let Some(tree) = parse(source) else { return Vec::new() };
    let (mut names, mut unvisited) = (Vec::new(), vec![tree.root_node()]);
    while let Some(node) = unvisited.pop() {
        let field = match node.kind() {
            "import_statement" => "name",
            "import_from_statement" => "module_name",
            _ => {
                unvisited.extend(children(node));
                continue;
            }
        };
        for module in node.children_by_field_name(field, &mut node.walk()) {
            names.extend(text(module, source).split(['.', ' ']).next().filter(|name| is_identifier(name)));
        }
    }
    names
}

fn parse(source: &str) -> Option<Tree> {
    // Each level needs an indentation of its own, which a backslash carries over a line break.
    let gaps = source.split(|letter: char| !letter.is_ascii_whitespace() && letter != '\\');
    let indentations =
        gaps.filter_map(|gap| gap.rsplit_once('\n').map(|(_, last)| if gap.contains('\\') { gap } else { last }));
    if indentations.collect::<HashSet<_>>().len() > MOST_INDENTATIONS {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into()).ok()?;
    parser.parse(source, None)
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

fn text<'s>(node: Node<'_>, source: &'s str) -> &'s str {
    source.get(node.byte_range()).unwrap_or_default()
}

fn function(definition: Node<'_>, source: &str) -> Option<Function> {
    let (mut properties, mut required, mut is_open) = (Vec::new(), Vec::new(), false);
    for parameter in children(definition.child_by_field_name("parameters")?) {
        let named = match parameter.kind() {
            "typed_parameter" => parameter.named_child(0),
            _ => parameter.child_by_field_name("name"),
        };
        let named = named.unwrap_or(parameter);
        is_open |= named.kind() == "dictionary_splat_pattern";
        if named.kind() != "identifier" {
            continue;
        }
        let (name, part) = (text(named, source), |field| Some(text(parameter.child_by_field_name(field)?, source)));
        let property = schema::of_type(&part("type").map(|hint| of_hint(hint, 0)).unwrap_or_default());
        let default = part("value").and_then(|default| Value::parse_json(default).ok());
        required.extend(part("value").is_none().then(|| Value::from(name)));
        properties.push((name, default.iter().fold(property, |property, default| property.with("default", default))));
    }
    let parameters = object! {"type": "object", "properties": Value::object(properties), "required": required};
    Some(Function {
        name: text(definition.child_by_field_name("name")?, source).to_owned(),
        doc: docstring(definition, source).unwrap_or_default(),
        parameters: if is_open { parameters.with("additionalProperties", true) } else { parameters },
    })
}

fn docstring(definition: Node<'_>, source: &str) -> Option<String> {
    let first = *children(definition.child_by_field_name("body")?).first()?;
    let string =
        first.named_child(0).filter(|child| first.kind() == "expression_statement" && child.kind() == "string");
    let content = children(string?).into_iter().find(|part| part.kind() == "string_content")?;
    let margin = " ".repeat(first.start_position().column);
    let lines: Vec<&str> =
        text(content, source).lines().map(|line| line.strip_prefix(&margin).unwrap_or(line)).collect();
    Some(lines.join("\n").trim().to_owned())
}

/// What a type hint says. One that is not plain from its text alone, such as a class, is `any`.
fn of_hint(hint: &str, depth: usize) -> Type {
    if depth > DEEPEST_HINT {
        return Type::Any;
    }
    let inner = |hint: &str| of_hint(hint, depth + 1);
    let union = |options: &[&str]| {
        let common = Type::common(options.iter().filter(|option| **option != "None").map(|option| inner(option)));
        if options.contains(&"None") { common.optional() } else { common }
    };
    let options = split_outside_brackets(hint, '|');
    if options.len() > 1 {
        return union(&options);
    }
    if let Some(quoted) = unquoted(hint.trim()) {
        return inner(quoted);
    }
    let (name, inside) =
        hint.trim().strip_suffix(']').and_then(|hint| hint.split_once('[')).unwrap_or((hint.trim(), ""));
    let arguments = split_outside_brackets(inside, ',');
    let first = || arguments.first().map(|first| inner(first)).unwrap_or_default();
    match name.rsplit('.').next().unwrap_or(name) {
        "str" => Type::String,
        "int" => Type::Int,
        "float" => Type::Number,
        "bool" => Type::Bool,
        "list" | "List" | "Sequence" | "Iterable" => Type::list(first()),
        "dict" | "Dict" | "Mapping" => Type::mapping(),
        "Optional" => first().optional(),
        "Annotated" => first(),
        "Union" => union(&arguments),
        "Literal" => {
            arguments.iter().map(|one| unquoted(one)).collect::<Option<Vec<_>>>().map_or(Type::Any, Type::one_of)
        }
        _ => Type::Any,
    }
}

fn unquoted(text: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote))
}

fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let (mut depth, mut quote) = (0_usize, None);
    let is_separator = |letter: char| {
        match (letter, quote) {
            (_, Some(open)) => quote = (letter != open).then_some(open),
            ('"' | '\'', None) => quote = Some(letter),
            ('[' | '(', None) => depth += 1,
            (']' | ')', None) => depth = depth.saturating_sub(1),
            _ => return letter == separator && depth == 0,
        }
        false
    };
    text.split(is_separator).map(str::trim).filter(|part| !part.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hints_become_types() {
        for (hint, expected) in [
            ("typing.Optional[List[int]]", "list<int>?"),
            ("str | None", "string?"),
            ("Union[int, float]", "number"),
            ("int | str", "any"),
            ("'list[dict[str, int]]'", "list<object>"),
            ("Literal['a|b', \"c,d\"]", "\"a|b\" | \"c,d\""),
            ("Literal[1, 2]", "any"),
            ("Annotated[bool, Field(ge=1, le=2)]", "bool"),
            ("Order", "any"),
        ] {
            assert_eq!(of_hint(hint, 0).to_string(), expected, "{hint}");
        }
    }

    #[test]
    fn only_top_level_functions_are_read() {
        let source = "TEXT = '''\ndef quoted(): pass\n'''\nclass A:\n    def method(self): pass\n\
                      @cache\nasync def 查询(a, b: int = 3, *rest: str, c: str, **more):\n    # note\n    \
                      r'''Finds it.\n\n    Twice.\n    '''\n    def inner(): pass\n";
        let (found, is_sound) = functions(source);
        let [only] = found.as_slice() else { panic!("{} functions", found.len()) };
        assert!(is_sound);
        assert_eq!((only.name.as_str(), only.doc.as_str()), ("查询", "Finds it.\n\nTwice."));
        assert_eq!(schema::to_type(&only.parameters).to_string(), "{a: any, b: int?, c: string}");
        assert!(only.parameters.field("additionalProperties").is_true());
    }
}
