//! Graphviz's language.

use std::fmt::Write as _;

use super::{Arrow, GREEN, GREY, Outline, Picture, RED, Shape, Trace};
use crate::plan::Plan;
use crate::value::shorten;

pub fn dot(plan: &Plan, trace: Option<&Trace>) -> String {
    let mut out = format!("digraph {} {{\n", quoted(&shorten(&plan.main().name, 80)));
    out += "  node [fontname=Helvetica, fontsize=12, margin=\"0.18,0.08\"];\n";
    out += "  edge [fontname=Helvetica, fontsize=10, arrowsize=0.7, color=\"#57606a\"];\n";
    write_picture(&mut out, &Picture::of_workflow(plan, trace), "  ");
    out + "}\n"
}

fn write_picture(out: &mut String, picture: &Picture, indent: &str) {
    for Shape { id, lines, outline, colours: (fill, border), body } in &picture.boxes {
        let (shape, style) = match outline {
            Outline::Work => ("box", "rounded,filled"),
            Outline::Selector => ("hexagon", "filled"),
            Outline::Terminal => ("ellipse", "filled"),
        };
        let label = quoted(&lines.join("\n"));
        let _ = writeln!(
            out,
            "{indent}{id} [label={label}, shape={shape}, style=\"{style}\", fillcolor=\"{fill}\", color=\"{border}\"];"
        );
        if let Some((body, first)) = body {
            let _ = writeln!(
                out,
                "{indent}subgraph cluster_{id} {{\n{indent}  style=\"rounded,dashed\"; margin=12; color=\"{}\";",
                GREY.1
            );
            write_picture(out, body, &format!("{indent}  "));
            let _ = writeln!(out, "{indent}}}\n{indent}{id} -> {first} [style=dotted, label=\" each item\"];");
        }
    }
    for Arrow { from, to, label, is_on_error, goes_back, is_taken } in &picture.arrows {
        let colour = match is_taken {
            Some(true) => Some(format!("color=\"{}\", penwidth=2", GREEN.1)),
            Some(false) => Some("color=\"#d0d7de\"".to_owned()),
            None => is_on_error.then(|| format!("color=\"{}\"", RED.1)),
        };
        let label = (!label.is_empty()).then(|| format!("label={}", quoted(&format!(" {label} "))));
        // Round the side, so that it does not lie on the arrow that came down.
        let side = goes_back.then(|| "tailport=e, headport=e".to_owned());
        let attributes: Vec<String> =
            [label, is_on_error.then(|| "style=dashed".to_owned()), colour, side].into_iter().flatten().collect();
        let attributes = if attributes.is_empty() { String::new() } else { format!(" [{}]", attributes.join(", ")) };
        let _ = writeln!(out, "{indent}{from} -> {to}{attributes};");
    }
}

/// Graphviz reads entities even in a quoted string.
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
            .replace('\n', "\\n")
            .replace(char::is_control, " ")
    )
}
