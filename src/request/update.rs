//! A change to the terms of a lease that waits or runs.

use super::values::parse_priority;
use super::{Request, unknown_key};
use crate::ledger::{Millis, Terms};
use crate::text::free_text;
use crate::units::{parse_millis, refuse};
use crate::{Error, Result, limits};

const KEYS: [&str; 4] = ["priority", "time-limit", "for", "note"];

/// What to change with [`Pool::update`](crate::Pool::update). What is not set stays as it is.
///
/// | Key | Value |
/// |---|---|
/// | `priority` | As in a request |
/// | `time-limit` | The whole held time, such as `3h`; more time, such as `+1h`; or `none` |
/// | `for` | The term of an `acquire --for`, from its grant; or more time, such as `+1h` |
/// | `note` | As in a request. Empty text removes it |
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Update {
    priority: Option<i32>,
    time_limit: Option<NewLimit>,
    term: Option<NewLimit>,
    note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum NewLimit {
    Total(Millis),
    More(Millis),
    None,
}

impl NewLimit {
    fn parse(text: &str) -> Result<Self> {
        let time = |text| match parse_millis(text)? {
            0 => Err(refuse(text, "must be more than 0")),
            millis => Ok(millis),
        };
        match text.trim().strip_prefix('+') {
            Some(more) => time(more).map(Self::More),
            None => time(text).map(Self::Total),
        }
    }

    fn parse_or_none(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "none" | "unlimited" => Ok(Self::None),
            _ => Self::parse(text),
        }
    }

    fn after(self, old: Option<Millis>) -> Result<Option<Millis>> {
        match (self, old) {
            (Self::None, _) => Ok(None),
            (Self::Total(total), _) => Ok(Some(total)),
            (Self::More(more), Some(old)) => {
                Ok(Some(old.saturating_add(more).min(limits::DURATION_MILLIS)))
            }
            (Self::More(_), None) => Err(Error::invalid(
                "there is no time limit to extend; give the whole time, without the +",
            )),
        }
    }
}

impl Update {
    /// An update that changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a key from text. A failure leaves the update as it was.
    pub fn set(&mut self, key: &str, value: &str) -> Result<&mut Self> {
        let outcome = match key {
            "priority" => parse_priority(value).map(|it| self.priority = Some(it)),
            "time-limit" => NewLimit::parse_or_none(value).map(|it| self.time_limit = Some(it)),
            "for" => NewLimit::parse(value).map(|it| self.term = Some(it)),
            "note" => free_text(value).map(|it| self.note = Some(it)),
            _ if super::find(key).is_ok() => {
                let message = format!("{key} cannot be changed; {} can", KEYS.join(", "));
                return Err(Error::invalid(message));
            }
            _ => return Err(Error::invalid(unknown_key("key", key, KEYS))),
        };
        outcome.map_err(|error| Error::invalid(format!("{key}: {error}")))?;
        Ok(self)
    }

    /// Makes the same change to a request that has yet to be submitted. A failure leaves the request
    /// as it was.
    pub fn apply(&self, request: &mut Request) -> Result<()> {
        self.change(&mut request.terms, &mut request.note)
    }

    pub(crate) fn change(&self, terms: &mut Terms, note: &mut Option<String>) -> Result<()> {
        if self.term.is_some() && terms.term.is_none() {
            return Err(Error::invalid(
                "only a lease from `acquire --for` has a term to change; try time-limit",
            ));
        }
        // Status shows a lone term as the lease's time limit, so that key changes it too.
        let has_only_term = terms.term.is_some() && terms.time_limit.is_none();
        let (time_limit, term) = match self.time_limit.filter(|_| has_only_term) {
            Some(NewLimit::None) => {
                return Err(Error::invalid(
                    "a lease from `acquire --for` must have an end; give a time",
                ));
            }
            Some(limit) if self.term.is_none() => (None, Some(limit)),
            _ => (self.time_limit, self.term),
        };
        let after = |new: Option<NewLimit>, old| new.map_or(Ok(old), |new| new.after(old));
        (terms.time_limit, terms.term) = (
            after(time_limit, terms.time_limit)?,
            after(term, terms.term)?,
        );
        terms.priority = self.priority.unwrap_or(terms.priority);
        if let Some(new) = &self.note {
            *note = Some(new.clone()).filter(|it| !it.trim().is_empty());
        }
        Ok(())
    }
}
