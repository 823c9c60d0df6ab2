//! The tree of an expression.

use std::ops::Range;

use crate::value::{Text, Value};

#[derive(Debug, Clone)]
pub(crate) struct Expr {
    pub(crate) kind: Kind,
    /// Its bytes in the template or route.
    pub(crate) range: Range<usize>,
    pub(crate) depth: u16,
}

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    Literal(Value),
    /// A name as parsed. It stays one only if it is unknown, which is an error.
    Name(Text),
    Root(Root),
    /// A name that a tag of the template binds, by its position among those passed.
    Local(usize),
    /// `optional` is set by the checker: the type says that the field may be left out, and it then reads as null.
    Field {
        of: Box<Expr>,
        name: Text,
        optional: bool,
    },
    Index(Box<Expr>, Box<Expr>),
    Slice(Box<Expr>, Box<[Option<Expr>; 3]>),
    List(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Arithmetic(Arithmetic, Box<Expr>, Box<Expr>),
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    If {
        test: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    Apply(Box<Applied>),
}

/// What a name stands for, worked out once so that a run looks nothing up by name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Root {
    Input,
    Node(Place),
    Visits(Place),
    Var(Place),
    /// A variable of the whole run.
    Shared(Text),
    /// Of the body that is this many graphs out.
    Item(usize),
    Index(usize),
    Previous,
    /// What `where` is asked about.
    Result,
    Run,
    Env(Text),
    Secret(Text),
}

/// The node or variable at position `at` of the graph that is `up` graphs out from the reader's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub up: usize,
    pub at: usize,
}

/// A filter, test, method or function with its arguments. What it is applied to is the first.
#[derive(Debug, Clone)]
pub(crate) struct Applied {
    pub(crate) way: Way,
    pub(crate) name: Text,
    pub(crate) name_range: Range<usize>,
    pub(crate) arguments: Vec<Expr>,
    pub(crate) named: Vec<(Text, Expr)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Way {
    Filter,
    Test,
    Method,
    Function,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
    Concat,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    NotIn,
}

impl Arithmetic {
    pub(crate) fn sign(self) -> &'static str {
        match self {
            Arithmetic::Add => "+",
            Arithmetic::Subtract => "-",
            Arithmetic::Multiply => "*",
            Arithmetic::Divide => "/",
            Arithmetic::FloorDivide => "//",
            Arithmetic::Remainder => "%",
            Arithmetic::Power => "**",
            Arithmetic::Concat => "~",
        }
    }
}

impl Comparison {
    pub(crate) fn spelled(spelling: &str) -> Comparison {
        match spelling {
            "==" => Comparison::Equal,
            "!=" => Comparison::Unequal,
            "<" => Comparison::Less,
            "<=" => Comparison::AtMost,
            ">" => Comparison::Greater,
            ">=" => Comparison::AtLeast,
            "in" => Comparison::In,
            _ => Comparison::NotIn,
        }
    }
}

impl Way {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Way::Filter => "filter",
            Way::Test => "test",
            Way::Method => "method",
            Way::Function => "function",
        }
    }
}

impl Applied {
    pub(crate) fn is_default(&self) -> bool {
        self.way == Way::Filter && matches!(&*self.name, "default" | "d")
    }

    /// Whether it takes what is not there as null.
    pub(crate) fn is_tolerant(&self) -> bool {
        self.way == Way::Filter && super::tolerant::NAMES.contains(&&*self.name)
    }

    /// For `is defined` and `is undefined`: what it gives for a value that is there.
    pub(crate) fn asks_defined(&self) -> Option<bool> {
        match (self.way, &*self.name) {
            (Way::Test, "defined") => Some(true),
            (Way::Test, "undefined") => Some(false),
            _ => None,
        }
    }
}

impl Kind {
    pub(crate) fn field(of: Expr, name: Text) -> Kind {
        Kind::Field { of: of.into(), name, optional: false }
    }

    /// Visits the expressions directly inside this one.
    pub(crate) fn each_child(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        match self {
            Kind::Literal(_) | Kind::Name(_) | Kind::Root(_) | Kind::Local(_) => {}
            Kind::Field { of, .. } | Kind::Not(of) | Kind::Negate(of) => visit(of),
            Kind::Index(left, right)
            | Kind::And(left, right)
            | Kind::Or(left, right)
            | Kind::Arithmetic(_, left, right) => {
                visit(left);
                visit(right);
            }
            Kind::Slice(of, bounds) => [&mut **of].into_iter().chain(bounds.iter_mut().flatten()).for_each(visit),
            Kind::List(items) => items.iter_mut().for_each(visit),
            Kind::Object(fields) => fields.iter_mut().flat_map(|(key, value)| [key, value]).for_each(visit),
            Kind::Compare(first, rest) => {
                [&mut **first].into_iter().chain(rest.iter_mut().map(|(_, next)| next)).for_each(visit)
            }
            Kind::If { test, then, otherwise } => {
                [test, then].into_iter().chain(otherwise).for_each(|part| visit(part))
            }
            Kind::Apply(applied) => {
                applied.arguments.iter_mut().chain(applied.named.iter_mut().map(|(_, value)| value)).for_each(visit);
            }
        }
    }
}
