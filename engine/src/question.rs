//! A question for a person, and reading the answer.

use serde::{Deserialize, Serialize};
use wf_dsl::suggest::listed;
use wf_dsl::{Text, Type, Value, schema};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub prompt: Text,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<Text>,
    /// A JSON Schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum AnswerError {
    #[error("{answer} is not one of the options: answer {}", listed(options, "or"))]
    NotAnOption { answer: String, options: Vec<Text> },
    #[error("the answer must be {wanted}: {why}")]
    Unfit { wanted: String, why: String },
}

impl Question {
    pub fn new(prompt: impl Into<Text>) -> Question {
        Question { prompt: prompt.into(), ..Question::default() }
    }

    /// The type of the answer. With no schema it is that of the default, or else text.
    pub fn answer_type(&self) -> Type {
        match (&self.schema, &self.default) {
            _ if !self.options.is_empty() => Type::one_of(self.options.iter().cloned()),
            (Some(schema), _) => schema::to_type(schema),
            (None, Some(Value::Number(_))) => Type::Number,
            (None, Some(Value::List(_))) => Type::list(Type::Any),
            (None, Some(Value::Object(_))) => Type::mapping(),
            (None, Some(Value::Bool(_))) => Type::Bool,
            (None, _) => Type::String,
        }
    }

    /// Reads what a person typed. Nothing at all takes the default.
    pub fn read(&self, typed: &str) -> Result<Value, AnswerError> {
        match &self.default {
            Some(default) if typed.trim().is_empty() => self.accept(default.clone()),
            _ => self.accept(self.answer_type().read(typed)),
        }
    }

    /// Checks an answer. An object changes only those fields of the default that it gives.
    pub fn accept(&self, answer: Value) -> Result<Value, AnswerError> {
        if !self.options.is_empty() {
            return self.option(answer.to_text().trim());
        }
        let answer = self.default.as_ref().map_or_else(|| answer.clone(), |default| edited(default, &answer));
        let wanted = self.answer_type();
        let unfit = |why: String| AnswerError::Unfit { wanted: wanted.to_string(), why };
        wanted.check(&answer).map_err(|mismatch| match &mismatch.found {
            Some(found) if mismatch.path.is_empty() => unfit(format!("{found} is not")),
            _ => unfit(mismatch.about("answer")),
        })?;
        // A misspelt field would leave the default in force without a word.
        let known = wanted.fields().filter(|fields| !fields.open).map(|fields| fields.known.keys().collect::<Vec<_>>());
        let known = known
            .or_else(|| Some(self.default.as_ref().filter(|_| self.schema.is_none())?.as_object()?.keys().collect()));
        if let Some(known) = known
            && let Some((unknown, _)) = answer.fields().iter().find(|(name, _)| !known.contains(&name))
        {
            return Err(unfit(format!(
                "it has no field `{unknown}`; {}",
                wf_dsl::suggest::suggest(unknown, "fields", known)
            )));
        }
        self.schema
            .iter()
            .try_for_each(|schema| schema::validate(schema, &answer))
            .map_err(|error| unfit(error.to_string()))?;
        Ok(answer)
    }

    /// The option itself, or in another letter case; or `y` or `n`, or its number, where those can mean nothing else.
    fn option(&self, typed: &str) -> Result<Value, AnswerError> {
        let lower = typed.to_lowercase();
        let spelled = |word: &str| self.options.iter().find(|option| option.to_lowercase() == word);
        let numbered = || {
            let has_numerals =
                self.options.iter().any(|option| option.starts_with(|letter: char| letter.is_ascii_digit()));
            self.options.get(typed.parse::<usize>().ok().filter(|_| !has_numerals)?.checked_sub(1)?)
        };
        let short = || match lower.as_str() {
            "y" | "true" => spelled("yes"),
            "n" | "false" => spelled("no"),
            _ => None,
        };
        let found = self
            .options
            .iter()
            .find(|option| ***option == *typed)
            .or_else(|| spelled(&lower))
            .or_else(short)
            .or_else(numbered);
        found.map(|option| option.clone().into()).ok_or_else(|| AnswerError::NotAnOption {
            answer: Value::from(typed).preview(),
            options: self.options.clone(),
        })
    }
}

fn edited(default: &Value, edit: &Value) -> Value {
    if default.as_object().is_none() || edit.as_object().is_none() {
        return edit.clone();
    }
    let changes = edit.fields().iter().map(|(name, value)| (name.clone(), edited(default.field(name), value)));
    Value::object(default.fields().iter().cloned().chain(changes))
}
