//! An event as it is stored. Users are numbers here, as no name is looked up under the lock.

use serde::{Deserialize, Serialize};

use super::{Event, EventKind};
use crate::ledger::{Account, Stored, fraction};
use crate::sys::users::Names;
use crate::{LeaseId, StopCause};

/// How every line starts. Inside a JSON string the quotes would be escaped.
const START: &str = r#"{"time":"#;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Line {
    pub time: u64,
    pub event: EventKind,
    pub user: Account,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<LeaseId>,
    #[serde(default)]
    pub attempt: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub app: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default)]
    pub devices: Vec<String>,
    /// Millionths of a GPU.
    #[serde(default)]
    pub charge: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub held_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Stored<StopCause>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preemptor: Option<LeaseId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<u32>,
    /// Stands in place of `cause`, as version 0.1.0 does not know it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub later_cause: Option<Stored<StopCause>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<u32>,
}

impl Line {
    pub fn new(time: u64, event: EventKind, user: Account, devices: Vec<String>) -> Self {
        Self {
            time,
            event,
            user,
            lease: None,
            attempt: 0,
            queue: None,
            program: None,
            name: None,
            app: None,
            note: None,
            devices,
            charge: 0,
            held_ms: None,
            cause: None,
            preemptor: None,
            by: None,
            later_cause: None,
            partial: false,
            exit_code: None,
            signal: None,
        }
    }

    pub fn into_event(self, names: &Names) -> Event {
        Event {
            time: self.time,
            kind: self.event,
            lease: self.lease,
            attempt: self.attempt,
            user: names.of(self.user),
            queue: self.queue,
            program: self.program,
            name: self.name,
            app: self.app,
            note: self.note,
            devices: self.devices,
            gpus: fraction(self.charge),
            held_ms: self.held_ms,
            cause: [self.later_cause, self.cause]
                .iter()
                .flatten()
                .find_map(Stored::known),
            partial: self.partial,
            preemptor: self.preemptor,
            by: self.by.map(|uid| names.of(Account::Uid(uid))),
            exit_code: self.exit_code,
            signal: self.signal,
        }
    }
}

pub(crate) fn encode(lines: &[Line]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(512);
    for line in lines {
        serde_json::to_writer(&mut bytes, line).expect("plain records always serialise");
        bytes.push(b'\n');
    }
    bytes
}

/// Passes over what is torn, and over events that only a later version knows.
pub(crate) fn parse_line(bytes: &[u8]) -> Option<Line> {
    let line = String::from_utf8_lossy(bytes);
    // A writer that was killed leaves half a line, which the next one continues.
    let after_tear = || serde_json::from_str(&line[line.rfind(START)?..]).ok();
    serde_json::from_str(&line).ok().or_else(after_tear)
}

#[cfg(any(test, fuzzing))]
pub(crate) fn parse(content: &[u8]) -> Vec<Line> {
    content
        .split(|&byte| byte == b'\n')
        .filter_map(parse_line)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tear_anywhere_costs_only_the_torn_line() {
        let line = Line {
            note: Some(format!("{START}1}} é\n")),
            ..Line::new(7, EventKind::Grant, Account::Uid(0), Vec::new())
        };
        let whole = encode(std::slice::from_ref(&line));
        for cut in 0..whole.len() {
            let content = [&whole, &whole[..cut], &whole].concat();
            assert_eq!(parse(&content), [line.clone(), line.clone()], "{cut}");
        }
    }
}
