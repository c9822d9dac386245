//! What can be wrong with a question.

/// Why an expression cannot be answered. None of these says anything about the model.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum QuestionError {
    /// It has more than this many bytes.
    #[error("the expression is longer than {0} bytes")]
    TooLong(usize),
    /// It is not CEL.
    #[error("the expression is not CEL: {0}")]
    Syntax(String),
    /// It names a party, a field or a function that does not exist.
    #[error("unknown {what} `{name}`; choose from: {}", valid.join(", "))]
    Unknown {
        /// The kind of thing that was named.
        what: &'static str,
        /// The name given.
        name: String,
        /// The names that exist there.
        valid: Vec<String>,
    },
    /// It uses a value as one of another type, as in comparing a number with a text.
    #[error("in the expression, {0}")]
    Type(String),
    /// Each scenario lacks one of the variables that it reads.
    #[error("no scenario that is searched has all of {}; widen the bounds, or test for one with has()", .0.join(", "))]
    NeverTogether(Vec<String>),
    /// It fails in a state that can be reached, as by taking the first item of an empty list.
    #[error("the expression has no value after {steps} steps: {cause}\n{}", state.join("\n"))]
    NoValue {
        /// What went wrong.
        cause: String,
        /// The length of a run to that state.
        steps: usize,
        /// What the expression reads there.
        state: Vec<String>,
    },
}

impl QuestionError {
    /// The first error is the cause, and the rest follow from it.
    pub(super) fn of_syntax(errors: cel::ParseErrors) -> Self {
        let Some(first) = errors.errors.first() else { return Self::Syntax(errors.to_string()) };
        let (line, column) = first.pos;
        let cause = first.msg.replace(char::is_control, " ");
        Self::Syntax(format!("line {line}, column {column}: {cause}"))
    }
}
