//! Builds a [`Template`]: its expressions, and the text and tags around them.

use std::fmt::Write as _;

use pest::iterators::Pair;

use super::{Parsed, Rule, SyntaxError, expression, next, parse, range};
use crate::expr::{CALLBACK, Expr, Kind, Layout, Piece, Role, Tags, Template, Way, is_block_filter, known_names};
use crate::suggest::suggest;
use crate::value::Text;

/// minijinja recurses on each `elif`, and sets no limit on them.
const MAX_ELIFS: usize = 256;

pub(crate) fn template(source: &Text) -> Parsed<Template> {
    let parts = next(&mut parse(Rule::template, source)?)?.into_inner().filter(|part| part.as_rule() != Rule::EOI);
    let is_plain = |part: &Pair<'_, Rule>| match part.as_rule() {
        Rule::text => true,
        Rule::output => !part.as_str().starts_with("{{-") && !part.as_str().ends_with("-}}"),
        _ => false,
    };
    if !parts.clone().all(|part| is_plain(&part)) && !is_one_output(parts.clone()) {
        let mut rewriter = Rewriter {
            source,
            copied: 0,
            rewritten: String::new(),
            pieces: Vec::new(),
            locals: Vec::new(),
            frames: Vec::new(),
            elifs: 0,
            gathers_text: false,
        };
        parts.into_iter().try_for_each(|part| rewriter.part(part))?;
        return rewriter.finish();
    }
    let (mut texts, mut pieces) = (Vec::new(), Vec::new());
    let mut text = 0..0;
    for part in parts {
        if part.as_rule() == Rule::text {
            text = range(&part);
        } else {
            texts.push(std::mem::take(&mut text));
            pieces.push(Piece::new(Role::Shown, expression::build(output_expression(part)?)?));
        }
    }
    texts.push(text);
    let is_lone = pieces.len() == 1 && texts.iter().all(|text| text.is_empty());
    Ok(Template::new(source.clone(), pieces, if is_lone { Layout::Lone } else { Layout::Between(texts) }))
}

fn is_one_output<'a>(mut parts: impl Iterator<Item = Pair<'a, Rule>>) -> bool {
    parts.next().is_some_and(|part| part.as_rule() == Rule::output) && parts.next().is_none()
}

fn output_expression(output: Pair<'_, Rule>) -> Parsed<Pair<'_, Rule>> {
    let mut parts = output.into_inner();
    parts.next();
    next(&mut parts)
}

fn check_block_filter(pair: &Pair<'_, Rule>) -> Parsed<()> {
    let name = pair.as_str();
    if is_block_filter(name) {
        return Ok(());
    }
    let (message, help) = if known_names(Way::Filter).any(|known| known == name) {
        (format!("the `filter` tag cannot apply `{name}`"), format!("write `value | {name}`"))
    } else {
        let usable = known_names(Way::Filter).filter(|known| is_block_filter(known));
        (format!("unknown filter `{name}`"), suggest(name, "filters", usable))
    };
    Err(SyntaxError::new(range(pair), message, help))
}

/// Writes the template again for minijinja, with a call back into our evaluator in place of each expression.
/// So there is one meaning of an expression, in a guard and in a prompt alike.
struct Rewriter<'a> {
    source: &'a Text,
    /// How much of the source is in `rewritten`.
    copied: usize,
    rewritten: String,
    pieces: Vec<Piece>,
    /// The names that tags have bound here.
    locals: Vec<&'a str>,
    /// How many of them there were as each open `for` or `with` began.
    frames: Vec<usize>,
    elifs: usize,
    gathers_text: bool,
}

impl<'a> Rewriter<'a> {
    fn part(&mut self, part: Pair<'a, Rule>) -> Parsed<()> {
        if part.as_rule() == Rule::output {
            return self.expression(Role::Shown, output_expression(part)?);
        }
        let Some(tag) = part.into_inner().nth(1) else { return Ok(()) };
        let rule = tag.as_rule();
        self.gathers_text |= matches!(tag.as_str(), "endset" | "endfilter");
        self.elifs += usize::from(tag.as_str().starts_with("elif"));
        if self.elifs > MAX_ELIFS {
            let message = format!("this template has more than {MAX_ELIFS} `elif` tags");
            return Err(SyntaxError::new(range(&tag), message, "look the value up in a mapping: `vars.table[key]`"));
        }
        if matches!(rule, Rule::for_tag | Rule::with_tag) {
            self.frames.push(self.locals.len());
        }
        let mut bound = Vec::new();
        for part in tag.into_inner() {
            match part.as_rule() {
                Rule::name if rule == Rule::filter_tag => check_block_filter(&part)?,
                Rule::name => bound.push(part.as_str()),
                Rule::operation => {
                    self.expression(Role::Bound, part)?;
                    bound.push("loop");
                    self.locals.append(&mut bound);
                }
                Rule::expression if matches!(rule, Rule::if_tag | Rule::for_tag) => {
                    self.expression(Role::Tested, part)?
                }
                Rule::expression => {
                    self.expression(Role::Bound, part)?;
                    self.locals.append(&mut bound);
                }
                _ => {}
            }
        }
        self.locals.append(&mut bound);
        if rule == Rule::end_tag {
            self.locals.truncate(self.frames.pop().unwrap_or(0));
        }
        Ok(())
    }

    fn expression(&mut self, role: Role, pair: Pair<'a, Rule>) -> Parsed<()> {
        let expr = expression::build(pair)?;
        match expr.kind {
            // A namespace is changed in place, so minijinja must own it.
            Kind::Apply(call) if call.way == Way::Function && &*call.name == "namespace" => {
                call.named.into_iter().for_each(|(_, value)| self.replace(Role::Bound, value));
            }
            _ => self.replace(role, expr),
        }
        Ok(())
    }

    fn replace(&mut self, role: Role, mut expr: Expr) {
        let mut passed: Vec<Text> = Vec::new();
        self.bind_locals(&mut expr, &mut passed);
        let written = self.source.get(expr.range.clone()).unwrap_or_default();
        self.rewritten += self.source.get(self.copied..expr.range.start).unwrap_or_default();
        // The line breaks stay, so that minijinja's line numbers are the source's.
        let breaks = "\n".repeat(written.matches('\n').count());
        let _ = write!(self.rewritten, " {CALLBACK}({}, {}{breaks}) ", self.pieces.len(), passed.join(", "));
        self.copied = expr.range.end;
        self.pieces.push(Piece::new(role, expr));
    }

    fn bind_locals(&self, expr: &mut Expr, passed: &mut Vec<Text>) {
        match &expr.kind {
            Kind::Name(name) if self.locals.contains(&&**name) => {
                passed.push(name.clone());
                expr.kind = Kind::Local(passed.len() - 1);
            }
            _ => expr.kind.each_child(&mut |child| self.bind_locals(child, passed)),
        }
    }

    fn finish(mut self) -> Parsed<Template> {
        self.rewritten += self.source.get(self.copied..).unwrap_or_default();
        let tags = Tags::new(self.rewritten, self.gathers_text).map_err(|error| {
            let lines = self.source.split_inclusive('\n');
            let line = error.line().unwrap_or(1).min(lines.clone().count()).saturating_sub(1);
            let start: usize = lines.clone().take(line).map(str::len).sum();
            let end = start + lines.into_iter().nth(line).map_or(0, str::len);
            let message =
                format!("the tags of this template do not fit together: {}", error.detail().unwrap_or_default());
            SyntaxError::new(
                start..end,
                message,
                "close each `{% if %}` with `{% endif %}` and each `{% for %}` with `{% endfor %}`",
            )
        })?;
        Ok(Template::new(self.source.clone(), self.pieces, Layout::Tags(tags.into())))
    }
}
