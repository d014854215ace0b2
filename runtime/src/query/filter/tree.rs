//! The nodes of the tree. Languages differ in their casts and in what a missing value means, so
//! each node states its own, and the evaluator knows no language.

use std::rc::Rc;

use super::{Binding, Builtin, Constant, Field, Pattern};

/// A condition that calls no operator. Clones share it.
pub type Filter = Rc<Expr>;

/// An expression. Its value may be null, which stands for *unknown*, and its evaluation may end in
/// a [`Fault`](super::Fault). An event matches only if the whole is true.
///
/// Unless a node says otherwise, a null operand makes it null, and so does one of the wrong type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// A value.
    Constant(Constant),
    /// A part of the event, or null if it has none.
    Field(Field),
    /// A part of the event, and a fault if it has none.
    Required(Field),
    /// Whether the operand is null. It is null itself only for what is
    /// [unknown](super::Values::is_unknown).
    IsNull(Box<Expr>),
    /// Whether the operand is true. Null and faults are false, so it is never either.
    IsTrue(Box<Expr>),
    /// The operand as another type, and a fault if it cannot be one.
    Cast(Type, Box<Expr>),
    /// The opposite.
    Not(Box<Expr>),
    /// False at the first operand that is; otherwise null if any is. With none, true.
    And(Vec<Expr>),
    /// True at the first operand that is; otherwise null if any is. With none, false.
    Or(Vec<Expr>),
    /// Compares the first operand with the second.
    Compare(Comparison, Typing, Box<[Expr; 2]>),
    /// Whether the operand equals one of the constants.
    In(Box<Expr>, Typing, Vec<Constant>),
    /// Whether the operand, as text, fits the pattern. Any other type is false.
    Like(Box<Expr>, Box<Pattern>),
    /// Calculates with two numbers.
    Arithmetic(Arithmetic, Numbers, Box<[Expr; 2]>),
    /// Changes a number's sign.
    Negate(Numbers, Box<Expr>),
    /// A function of the evaluator's own.
    Builtin(Builtin, Vec<Expr>),
    /// `name(arguments, key: value)`: a plug-in, which is looked up when a client subscribes.
    Call(Box<Call>),
}

/// How two values are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `=`
    Equal,
    /// `<>`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
}

/// What a comparison makes of its operands' types. Under each, integers and reals are alike, text
/// beside a number is the number that it spells, and a property may also spell a truth value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Typing {
    /// Unlike types are false, whatever the comparison. So is the order of all but numbers.
    Selector,
    /// Unlike types are false. Text is ordered by code point, and false comes before true.
    Ordered,
    /// As `Ordered`, but unlike types are a fault.
    Strict,
}

/// An operation on two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`
    Divide,
    /// `%`
    Remainder,
}

/// Whose arithmetic a node follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numbers {
    /// Integers have 64 bits and wrap, and their division truncates; by zero it is null. With one
    /// real operand, both are real.
    Wrapping,
    /// Only 32-bit integers, whose division truncates. Overflow and division by zero are faults.
    Checked32,
    /// As on paper: a result that is no integer is real, and true and false count as 1 and 0.
    /// Other types and division by zero are faults.
    Exact,
}

/// The target of a cast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// From the text `true` or `false`, in any case. A number is a fault.
    Boolean,
    /// Of 32 bits, from decimal text, a boolean, or a real, which is truncated.
    Integer,
    /// From a number or a boolean.
    Text,
}

/// A call of a plug-in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    /// In lower case.
    pub name: Box<str>,
    /// As they were written.
    pub arguments: Vec<Argument>,
    /// The byte offset of the name in the source.
    pub at: usize,
    /// Once it is bound to a function, `arguments` has one for each of its parameters.
    pub function: Binding,
}

impl Call {
    /// Whether it calls an operator. That is only known once the tree's functions are bound.
    pub(crate) fn is_operator(&self) -> bool {
        self.function.0.is_none()
    }
}

/// An argument of a [`Call`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    /// In lower case. A positional argument has none.
    pub key: Option<Box<str>>,
    /// What was written for it.
    pub value: Expr,
    /// Its byte offset in the source.
    pub at: usize,
}

impl Expr {
    /// The condition that every event meets.
    pub const TRUE: Self = Self::Constant(Constant::Bool(true));

    /// A value.
    pub fn constant(value: impl Into<Constant>) -> Self {
        Self::Constant(value.into())
    }

    /// The call of a plug-in, whose name is at the byte offset `at`.
    pub fn call(name: impl Into<Box<str>>, arguments: Vec<Argument>, at: usize) -> Self {
        Self::Call(Box::new(Call {
            name: name.into(),
            arguments,
            at,
            function: Binding::default(),
        }))
    }

    /// Compares `self` with `other`.
    pub fn compare(self, comparison: Comparison, typing: Typing, other: Self) -> Self {
        Self::Compare(comparison, typing, Box::new([self, other]))
    }

    /// Calculates with `self` and `other`.
    pub fn calculate(self, operation: Arithmetic, numbers: Numbers, other: Self) -> Self {
        Self::Arithmetic(operation, numbers, Box::new([self, other]))
    }

    /// Its operands.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        let (operands, arguments): (&[Self], &[Argument]) = match self {
            Self::Constant(_) | Self::Field(_) | Self::Required(_) => (&[], &[]),
            Self::IsNull(one)
            | Self::IsTrue(one)
            | Self::Cast(_, one)
            | Self::Not(one)
            | Self::In(one, ..)
            | Self::Like(one, _)
            | Self::Negate(_, one) => (std::slice::from_ref(one), &[]),
            Self::Compare(.., two) | Self::Arithmetic(.., two) => (&two[..], &[]),
            Self::And(many) | Self::Or(many) | Self::Builtin(_, many) => (many, &[]),
            Self::Call(call) => (&[], &call.arguments),
        };
        operands.iter().chain(arguments.iter().map(|argument| &argument.value))
    }

    /// Its operands, to change them.
    pub fn children_mut(&mut self) -> impl Iterator<Item = &mut Self> {
        let (operands, arguments): (&mut [Self], &mut [Argument]) = match self {
            Self::Constant(_) | Self::Field(_) | Self::Required(_) => (&mut [], &mut []),
            Self::IsNull(one)
            | Self::IsTrue(one)
            | Self::Cast(_, one)
            | Self::Not(one)
            | Self::In(one, ..)
            | Self::Like(one, _)
            | Self::Negate(_, one) => (std::slice::from_mut(one), &mut []),
            Self::Compare(.., two) | Self::Arithmetic(.., two) => (&mut two[..], &mut []),
            Self::And(many) | Self::Or(many) | Self::Builtin(_, many) => (many, &mut []),
            Self::Call(call) => (&mut [], &mut call.arguments),
        };
        operands.iter_mut().chain(arguments.iter_mut().map(|argument| &mut argument.value))
    }

    /// Itself and all below it, each before its operands.
    pub fn nodes(&self) -> impl Iterator<Item = &Self> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let node = stack.pop()?;
            let first = stack.len();
            stack.extend(node.children());
            stack[first..].reverse();
            Some(node)
        })
    }

    /// Each mention of a field in it.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.nodes().filter_map(|node| match node {
            Self::Field(field) | Self::Required(field) => Some(field),
            _ => None,
        })
    }

    /// Whether it has more than `levels` levels.
    pub fn is_deeper_than(&self, levels: usize) -> bool {
        levels == 0 || self.children().any(|child| child.is_deeper_than(levels - 1))
    }
}

impl std::ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}
