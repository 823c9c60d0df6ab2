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
    let escape = |letter: char| match letter {
        '"' | '#' | '&' | '<' | '>' | '`' | '|' | '*' | '%' | '\\' | '$' => format!("#{};", u32::from(letter)),
        _ if letter.is_control() => " ".to_owned(),
        _ => letter.to_string(),
    };
    text.chars().map(escape).collect()
}
