//! Types and schemas as a Document writes them.

use super::Lowering;
use crate::document::{Shape, Tree};
use crate::expr::{Binding, Bound};
use crate::schema;
use crate::suggest::nearest;
use crate::syntax;
use crate::types::Type;
use crate::value::Value;

/// A mapping with one of these may be a JSON Schema.
const STRUCTURAL: [&str; 8] = ["type", "properties", "enum", "anyOf", "oneOf", "allOf", "$ref", "$schema"];
const OTHER_KEYWORDS: [&str; 23] = [
    "$defs",
    "$id",
    "additionalProperties",
    "const",
    "default",
    "definitions",
    "description",
    "examples",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "format",
    "items",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "multipleOf",
    "pattern",
    "required",
    "title",
    "uniqueItems",
];
/// The other keywords. They are no slips, but do not make a mapping a schema, as fields have such names too.
const RARE_KEYWORDS: &str = "$anchor $comment $dynamicAnchor $dynamicRef additionalItems contains contentEncoding \
    contentMediaType contentSchema dependencies dependentRequired dependentSchemas deprecated else if maxContains \
    maxProperties minContains minProperties not patternProperties prefixItems propertyNames readOnly then \
    unevaluatedItems unevaluatedProperties writeOnly";

impl Lowering<'_, '_> {
    /// A type in the grammar's spelling. YAML reads `{score: int}` without quotes as a mapping, and that does too.
    pub(super) fn written_type(&mut self, tree: &Tree) -> Type {
        match &tree.shape {
            Shape::Scalar(Value::Text(text)) => syntax::a_type(text).unwrap_or_else(|error| {
                self.syntax_error(tree.span, text, error);
                Type::Any
            }),
            Shape::Map(entries) => {
                Type::object(entries.iter().map(|entry| (entry.key.clone(), self.written_type(&entry.value))))
            }
            _ => {
                let help = "write one such as `string`, `int?`, `list<string>` or `'\"a\" | \"b\"'`";
                self.error(tree.span, format!("expected a type, found {}", tree.describe()), help);
                Type::Any
            }
        }
    }

    pub(super) fn schema(&mut self, tree: &Tree) -> Binding {
        let keywords = || STRUCTURAL.into_iter().chain(OTHER_KEYWORDS);
        let is_keyword = |key: &str| keywords().any(|keyword| keyword == key);
        let is_json_schema =
            matches!(tree.get("type").and_then(Tree::as_str), Some("object" | "array" | "integer" | "boolean"))
                || STRUCTURAL.iter().any(|key| tree.get(key).is_some())
                    && tree.entries().iter().all(|entry| is_keyword(&entry.key));
        if !is_json_schema {
            let described = self.written_type(tree);
            return Binding { span: tree.span, bound: Bound::Describing(schema::of_type(&described), described) };
        }
        // JSON Schema ignores a keyword that it does not know, and so a slip would check nothing.
        let is_known = |key: &str| is_keyword(key) || RARE_KEYWORDS.split(' ').any(|keyword| keyword == key);
        for entry in tree.entries().iter().filter(|entry| !is_known(&entry.key)) {
            if let Some(near) = nearest(&entry.key, keywords()) {
                self.error(
                    entry.key_span,
                    format!("unknown key `{}` in a JSON Schema", entry.key),
                    format!("did you mean `{near}`?"),
                );
            }
        }
        let value = tree.to_value();
        if let Err(error) = schema::check_schema(&value) {
            self.error(
                tree.span,
                error.to_string(),
                "mend it, or write a type such as \"{score: int, notes: string}\"",
            );
        }
        let described = schema::to_type(&value);
        Binding { span: tree.span, bound: Bound::Describing(value, described) }
    }
}
