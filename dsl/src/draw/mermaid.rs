//! Mermaid's flowcharts, which GitHub and many editors show in Markdown.

use std::fmt::Write as _;

use super::{Arrow, Outline, Picture, Shape, Trace};
use crate::plan::Plan;

pub fn mermaid(plan: &Plan, trace: Option<&Trace>) -> String {
    let mut out = "flowchart TD\n".to_owned();
    write_picture(&mut out, &Picture::of_workflow(plan, trace), "  ");
    out
}

fn write_picture(out: &mut String, picture: &Picture, indent: &str) {
    for Shape { id, lines, outline, colours: (fill, border), body } in &picture.boxes {
        let label = lines.iter().map(|line| escaped(line)).collect::<Vec<_>>().join("<br>");
        let _ = match (body, outline) {
            (Some((body, _)), _) => {
                let _ = writeln!(out, "{indent}subgraph {id} [\"{}\"]", label.replace("<br>", " "));
                write_picture(out, body, &format!("{indent}  "));
                writeln!(out, "{indent}end")
            }
            (None, Outline::Work) => writeln!(out, "{indent}{id}(\"{label}\")"),
            (None, Outline::Selector) => writeln!(out, "{indent}{id}{{{{\"{label}\"}}}}"),
            (None, Outline::Terminal) => writeln!(out, "{indent}{id}([\"{label}\"])"),
        };
        let _ = writeln!(out, "{indent}style {id} fill:{fill},stroke:{border},color:#1f2328");
    }
    for Arrow { from, to, label, is_on_error, is_taken, .. } in &picture.arrows {
        let line = match (is_taken, is_on_error) {
            (Some(true), _) => "==>",
            (_, true) => "-.->",
            (_, false) => "-->",
        };
        let label = if label.is_empty() { String::new() } else { format!("|\"{}\"|", escaped(label)) };
        let _ = writeln!(out, "{indent}{from} {line}{label} {to}");
    }
}

/// A label is HTML and Markdown to Mermaid, so all that either could read becomes an entity.
fn escaped(text: &str) -> String {
    let escape = |(at, letter): (usize, char)| {
        let (before, after) = (&text[..at], &text[at + letter.len_utf8()..]);
        let ends_word = after.is_empty() || after.starts_with(' ');
        let is_markup = match letter {
            '"' | '#' | '&' | '<' | '>' | '`' | '|' | '*' | '%' | '\\' | '$' | '~' | '@' => true,
            // These are common in names and guards, so they stay unless they would make emphasis, a list or a link.
            '_' => !before.trim_end_matches('_').ends_with(char::is_alphanumeric),
            '-' | '+' => before.trim().is_empty() && (ends_word || after.starts_with('-')),
            '.' | ')' => before.ends_with("www") || ends_word && before.trim_start().parse::<u32>().is_ok(),
            ':' | '(' => before.ends_with(']') || after.starts_with("//"),
            _ => false,
        };
        match letter {
            _ if is_markup => format!("#{};", u32::from(letter)),
            _ if letter.is_control() => " ".to_owned(),
            _ => letter.to_string(),
        }
    };
    text.char_indices().map(escape).collect()
}
