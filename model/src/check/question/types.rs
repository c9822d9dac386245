//! Checks an expression's names and types before any search.
//!
//! The CEL crate finds a mistake only on evaluating it, so it misses one behind `||` or in a loop over an
//! empty list. It also takes a number and a text for unequal. Either would turn a slip into a pass.

use std::collections::BTreeSet;
use std::fmt;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, LiteralValue, operators};
use indexmap::IndexMap;

use super::{QuestionError, path};
use crate::define::View;

const FUNCTIONS: &[&str] = &[
    "all",
    "exists",
    "exists_one",
    "filter",
    "map",
    "has",
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "matches",
    "int",
    "string",
];

#[derive(Clone, PartialEq)]
pub(super) enum Type {
    /// An item of `[]`.
    Any,
    Flag,
    Number,
    Text,
    List(Box<Type>),
    Record(Record),
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Record {
    /// The parties that it may be. An item of a table is none.
    pub(super) parties: Vec<String>,
    pub(super) fields: IndexMap<String, Type>,
}

/// What an expression makes use of.
#[derive(Default)]
pub(super) struct Uses {
    /// The variables that it may read, by their paths.
    pub(super) variables: BTreeSet<String>,
    /// The parties and paths that it spells out, without which it has no value.
    required: BTreeSet<String>,
    /// The paths that it tests with `has`.
    optional: BTreeSet<String>,
    /// The texts that it compares something with.
    pub(super) texts: BTreeSet<String>,
}

impl Uses {
    /// What the expression requires, and `view` does not have.
    pub(super) fn missing_from(&self, view: &View) -> Vec<String> {
        let paths: Vec<_> = view.0.iter().map(path).collect();
        let mut missing: Vec<_> = self.required.difference(&self.optional).cloned().collect();
        missing.retain(|name| match name.split_once('.') {
            Some((party, "name")) => !has_party(&paths, party),
            Some(_) => !paths.contains(name),
            None => !has_party(&paths, name),
        });
        missing
    }
}

fn has_party(paths: &[String], party: &str) -> bool {
    paths.iter().any(|path| path.split('.').next() == Some(party))
}

/// Fails unless `expression` is true or false wherever the names have these types.
pub(super) fn check(
    expression: &IdedExpr,
    names: &IndexMap<String, Type>,
) -> Result<Uses, QuestionError> {
    let mut checker = Checker { names, locals: Vec::new(), uses: Uses::default() };
    match checker.type_of(expression)? {
        Type::Flag => Ok(checker.uses),
        other => Err(QuestionError::Type(format!("the result is {other}, and not true or false"))),
    }
}

struct Checker<'a> {
    names: &'a IndexMap<String, Type>,
    /// The variables of the loops round the present part, innermost last.
    locals: Vec<(&'a str, Type)>,
    uses: Uses,
}

impl<'a> Checker<'a> {
    fn type_of(&mut self, expression: &'a IdedExpr) -> Result<Type, QuestionError> {
        match &expression.expr {
            Expr::Literal(LiteralValue::Boolean(_)) => Ok(Type::Flag),
            Expr::Literal(LiteralValue::String(_)) => Ok(Type::Text),
            Expr::Literal(
                LiteralValue::Int(_) | LiteralValue::UInt(_) | LiteralValue::Double(_),
            ) => Ok(Type::Number),
            Expr::Ident(name) => self.name(name),
            Expr::Select(select) => self.field(&select.operand, &select.field, select.test),
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            Expr::List(list) => {
                let mut item = Type::Any;
                for element in &list.elements {
                    let next = self.type_of(element)?;
                    item = item.with(&next).ok_or_else(|| mismatch("a list", &[item, next]))?;
                }
                Ok(Type::list(item))
            }
            Expr::Literal(_) | Expr::Map(_) | Expr::Struct(_) | Expr::Unspecified => {
                Err(QuestionError::Type("no state has null, bytes or a map to compare".into()))
            }
        }
    }

    fn name(&mut self, name: &str) -> Result<Type, QuestionError> {
        if let Some(local) = self.local(name) {
            return Ok(local.clone());
        }
        let Some(known) = self.names.get(name) else {
            let valid = self.names.keys().cloned().collect();
            return Err(QuestionError::Unknown { what: "name", name: name.into(), valid });
        };
        if let Type::Record(_) = known {
            self.uses.required.insert(name.into());
        }
        Ok(known.clone())
    }

    fn local(&self, name: &str) -> Option<&Type> {
        self.locals.iter().rfind(|(local, _)| *local == name).map(|(_, of_local)| of_local)
    }

    fn field(
        &mut self,
        operand: &'a IdedExpr,
        field: &str,
        is_test: bool,
    ) -> Result<Type, QuestionError> {
        let name = field.escape_debug().to_string();
        let record = match self.type_of(operand)? {
            Type::Record(record) => record,
            other => return Err(QuestionError::Type(format!("{other} has no field `{name}`"))),
        };
        let Some(known) = record.fields.get(field) else {
            let valid = record.fields.into_keys().collect();
            return Err(QuestionError::Unknown { what: "field", name, valid });
        };
        self.uses.variables.extend(record.parties.iter().map(|party| format!("{party}.{field}")));
        if let Expr::Ident(party) = &operand.expr
            && self.local(party).is_none()
        {
            let paths = if is_test { &mut self.uses.optional } else { &mut self.uses.required };
            paths.insert(format!("{party}.{field}"));
        }
        Ok(if is_test { Type::Flag } else { known.clone() })
    }

    /// `all`, `exists`, `filter` and `map` come as a loop that feeds an accumulator.
    fn comprehension(&mut self, parts: &'a ComprehensionExpr) -> Result<Type, QuestionError> {
        let item = match self.type_of(&parts.iter_range)? {
            Type::List(item) => *item,
            other => return Err(mismatch("a loop", &[other])),
        };
        let start = self.type_of(&parts.accu_init)?;
        let outer = self.locals.len();
        self.locals.extend([(&*parts.accu_var, start), (&*parts.iter_var, item)]);
        let accumulated = self.type_of(&parts.loop_step)?;
        self.locals.truncate(outer);

        self.locals.push((&parts.accu_var, accumulated));
        let result = self.type_of(&parts.result);
        self.locals.truncate(outer);
        result
    }

    fn call(&mut self, call: &'a CallExpr) -> Result<Type, QuestionError> {
        let function = call.func_name.as_str();
        if let (operators::INDEX, [operand, key]) = (function, &call.args[..])
            && let Expr::Literal(LiteralValue::String(field)) = &key.expr
        {
            return self.field(operand, field.inner(), false);
        }
        let mut arguments = Vec::new();
        for argument in call.target.as_deref().into_iter().chain(&call.args) {
            if matches!(function, operators::EQUALS | operators::NOT_EQUALS | operators::IN) {
                self.note_texts(argument);
            }
            arguments.push(self.type_of(argument)?);
        }
        if let Some(result) = result_of(function, &arguments) {
            return Ok(result);
        }
        let is_operator = function.contains(|c: char| !c.is_alphanumeric() && c != '_');
        if is_operator || FUNCTIONS.contains(&function) {
            let symbol = function.trim_matches(['_', '@']).replace('_', " ");
            return Err(mismatch(&format!("`{symbol}`"), &arguments));
        }
        let valid = FUNCTIONS.iter().map(ToString::to_string).collect();
        Err(QuestionError::Unknown { what: "function", name: function.into(), valid })
    }

    fn note_texts(&mut self, operand: &IdedExpr) {
        match &operand.expr {
            Expr::Literal(LiteralValue::String(text)) => {
                self.uses.texts.insert(text.inner().into());
            }
            Expr::List(list) => {
                for element in &list.elements {
                    self.note_texts(element);
                }
            }
            _ => {}
        }
    }
}

/// What `function` gives, if it takes these arguments. A method's receiver is the first.
fn result_of(function: &str, arguments: &[Type]) -> Option<Type> {
    use Type::{Flag, List, Number, Text};
    use operators::*;
    match (function, arguments) {
        (LOGICAL_AND | LOGICAL_OR, [Flag, Flag]) | (LOGICAL_NOT, [Flag]) => Some(Flag),
        (EQUALS | NOT_EQUALS, [one, other]) => one.with(other).and(Some(Flag)),
        (LESS | LESS_EQUALS | GREATER | GREATER_EQUALS, [Number, Number] | [Text, Text]) => {
            Some(Flag)
        }
        (IN, [wanted, List(item)]) => wanted.with(item).and(Some(Flag)),
        (CONDITIONAL, [Flag, one, other]) => one.with(other),
        (ADD, [one @ (Number | Text | List(_)), other]) => one.with(other),
        (SUBSTRACT | MULTIPLY | DIVIDE | MODULO, [Number, Number]) | (NEGATE, [Number]) => {
            Some(Number)
        }
        (INDEX, [List(item), Number]) => Some(Type::clone(item)),
        ("size", [List(_) | Text]) | ("int", [Number | Text]) => Some(Number),
        ("contains" | "startsWith" | "endsWith" | "matches", [Text, Text]) => Some(Flag),
        ("string", [Flag | Number | Text]) => Some(Text),
        _ => None,
    }
}

fn mismatch(what: &str, arguments: &[Type]) -> QuestionError {
    let arguments = crate::define::in_words(arguments);
    QuestionError::Type(format!("{what} cannot take {arguments}"))
}

impl Type {
    pub(super) fn list(item: Self) -> Self {
        Self::List(Box::new(item))
    }

    /// The type that covers both, unless a value of one can never equal a value of the other.
    fn with(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Any, known) | (known, Self::Any) => Some(known.clone()),
            (Self::List(one), Self::List(other)) => one.with(other).map(Self::list),
            (Self::Record(one), Self::Record(other))
                if !one.parties.is_empty() && !other.parties.is_empty() =>
            {
                let mut either = one.clone();
                either.merge(other);
                Some(Self::Record(either))
            }
            _ if self == other => Some(self.clone()),
            _ => None,
        }
    }
}

impl Record {
    /// Makes it a record that may be `other` too.
    pub(super) fn merge(&mut self, other: &Self) {
        for party in &other.parties {
            if !self.parties.contains(party) {
                self.parties.push(party.clone());
            }
        }
        self.fields.extend(other.fields.clone());
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("nothing"),
            Self::Flag => f.write_str("true or false"),
            Self::Number => f.write_str("a number"),
            Self::Text => f.write_str("a text"),
            Self::List(item) => write!(f, "a list (each item is {item})"),
            Self::Record(record) => {
                let fields: Vec<_> = record.fields.keys().map(String::as_str).collect();
                write!(f, "a record with the fields {}", fields.join(", "))
            }
        }
    }
}
