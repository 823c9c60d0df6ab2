//! Expressions and templates: their trees, and what they mean.

mod binding;
mod eval;
mod growth;
mod jinja;
mod operators;
mod template;
mod tolerant;
mod tree;
mod url;

pub use binding::Binding;
pub(crate) use binding::{Bound, Callee, Conversion};
pub use eval::{EvalError, Scope};
pub(crate) use jinja::{CALLBACK, Tags, is_block_filter, known_names, result_of_filter};
pub use template::Condition;
pub(crate) use template::{Layout, Piece, Role, Template};
pub(crate) use tree::{Applied, Arithmetic, Comparison, Expr, Kind, Way};
pub use tree::{Place, Root};
