//! Turns TypeScript into JavaScript, without checking its types. All JavaScript is read as TypeScript.

use std::ops::Range;
use std::path::Path;

use oxc_allocator::Allocator;
use oxc_codegen::{Codegen, CodegenOptions};
use oxc_parser::{ParseOptions, Parser};
use oxc_semantic::SemanticBuilder;
use oxc_span::SourceType;
use oxc_transformer::{TransformOptions, Transformer};

const MAX_SOURCE_BYTES: usize = 512 << 10;
/// The parser recurses, at worst once for each byte. Stack that it does not reach costs nothing.
const STACK_PER_BYTE: usize = 4096;
const LEAST_STACK: usize = 8 << 20;

pub(super) struct Script {
    pub(super) code: String,
    /// Whether it has `export`.
    pub(super) is_module: bool,
    /// In order: (line, column) in `code`, and the line of the source. All count from 0.
    places: Vec<((u32, u32), u32)>,
}

impl Script {
    /// The line of the source that a place in `code` came from. All count from 1.
    pub(super) fn source_line(&self, line: u32, column: u32) -> Option<u32> {
        let place = (line.checked_sub(1)?, column.saturating_sub(1));
        let first = self.places.partition_point(|((line, _), _)| *line < place.0);
        let last = self.places.partition_point(|(start, _)| *start <= place).saturating_sub(1);
        self.places.get(first.max(last)).map(|(_, line)| line + 1)
    }
}

/// Its place in the source, and a message.
pub(super) type Fault = (Range<usize>, String);

pub(crate) fn fault(source: &str) -> Option<Fault> {
    strip(source).err()
}

pub(super) fn strip(source: &str) -> Result<Script, Fault> {
    if source.len() > MAX_SOURCE_BYTES {
        return Err((0..0, format!("the JavaScript is longer than {} KiB", MAX_SOURCE_BYTES >> 10)));
    }
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(LEAST_STACK + source.len() * STACK_PER_BYTE);
        let thread = builder.spawn_scoped(scope, || translate(source));
        let thread = thread.map_err(|error| (0..0, format!("the JavaScript cannot be read: {error}")))?;
        thread.join().unwrap_or_else(|_| Err((0..0, "the JavaScript cannot be read".to_owned())))
    })
}

fn translate(source: &str) -> Result<Script, Fault> {
    let (allocator, path) = (Allocator::default(), Path::new("code.ts"));
    let options = ParseOptions { parse_regular_expression: true, ..ParseOptions::default() };
    let parsed = Parser::new(&allocator, source, SourceType::ts().with_unambiguous(true)).with_options(options).parse();
    let (mut program, mut faults) = (parsed.program, parsed.diagnostics);
    if !faults.has_errors() {
        let checked = SemanticBuilder::new().with_check_syntax_error(true).with_enum_eval(true).build(&program);
        let scoping = checked.semantic.into_scoping();
        faults = checked.diagnostics;
        if !faults.has_errors() {
            let transformer = Transformer::new(&allocator, path, &TransformOptions::default());
            faults = transformer.build_with_scoping(scoping, &mut program).diagnostics;
        }
    }
    let at = |offset: u32, what: &str| {
        let start = source.floor_char_boundary(offset as usize).min(source.trim_end().len());
        let line = source.bytes().take(start).filter(|byte| *byte == b'\n').count() + 1;
        (start..start + 1, format!("a syntax error at line {line} of the JavaScript: {what}"))
    };
    if let Some(fault) = faults.errors().next() {
        return Err(at(fault.labels.iter().map(|label| label.offset()).max().unwrap_or(0), &fault.message));
    }
    let requests = parsed.module_record.requested_modules.values().flatten();
    if let Some(start) = requests.filter(|request| !request.is_type).map(|request| request.span.start).min() {
        return Err(at(start, "there are no modules to import"));
    }
    let options = CodegenOptions { source_map_path: Some(path.to_owned()), ..CodegenOptions::default() };
    let printed = Codegen::new().with_options(options).build(&program);
    let tokens = printed.map.iter().flat_map(|map| map.get_tokens());
    let places = tokens.map(|token| ((token.get_dst_line(), token.get_dst_col()), token.get_src_line())).collect();
    Ok(Script { code: printed.code, is_module: program.source_type.is_module(), places })
}
