//! What people type, and the files that they edit.

use std::collections::BTreeSet;
use std::time::Duration;

use super::ledger::serve;
use super::{CONFIG, MACHINE, admit, request};
use crate::config::Config;
use crate::inventory::cuda::visible;
use crate::ledger::{Ledger, Now};
use crate::request::Selector;
use crate::sys::users::Names;
use crate::units::{parse_millis, parse_size};
use crate::{Request, Result, format_duration, format_size, history, limits};

/// A refusal says something, and is safe to print.
fn accepted<T>(result: Result<T>) -> Option<T> {
    let check = |error: &crate::Error| {
        let message = error.to_string();
        assert!(!message.chars().any(|c| c.is_control() && c != '\n'));
        assert!(!message.is_empty());
    };
    result.inspect_err(check).ok()
}

/// Submits a request several times, so that it also has to wait for itself.
fn submit(ledger: &mut Ledger, config: &Config, request: &Request) {
    for _ in 0..3 {
        let id = accepted(admit(ledger, config, request, Now::default()));
        serve(ledger, config, id, Now::default());
    }
}

/// Lines of `key=value`.
pub fn keys(text: &str) {
    let mut request = Request::new();
    for (key, value) in text.lines().filter_map(|line| line.split_once('=')) {
        let before = request.clone();
        if accepted(request.set(key, value)).is_none() {
            assert_eq!(request, before);
        }
    }
    submit(&mut Ledger::default(), &CONFIG, &request);
}

/// A size, as in `20G`.
pub fn size(text: &str) {
    if let Some(bytes) = accepted(parse_size(text)) {
        assert!(i64::try_from(bytes).is_ok());
        assert_eq!(parse_size(&format!("{bytes}B")), Ok(bytes));
        assert_eq!(parse_size(&text.to_ascii_uppercase()), Ok(bytes));
        // What is shown is rounded to one decimal, which at the top is past the limit.
        match parse_size(&format_size(bytes)) {
            Ok(shown) => assert!(shown.abs_diff(bytes) <= bytes / 20 + 1),
            Err(_) => assert_eq!(format_size(bytes), "8192 PiB"),
        }
    }
}

/// A duration, as in `1h30m`.
pub fn duration(text: &str) {
    if let Some(millis) = accepted(parse_millis(text)) {
        assert!(millis <= limits::DURATION_MILLIS);
        assert_eq!(parse_millis(&format!("{millis}ms")), Ok(millis));
        let shown = parse_millis(&format_duration(Duration::from_millis(millis)));
        assert!(shown.is_ok_and(|shown| (millis / 2..=millis).contains(&shown)));
    }
}

/// A list of devices, as in `0,2-3,GPU-8c`.
pub fn selectors(text: &str) {
    if let Some(list) = accepted(Selector::parse_list(text)) {
        assert!((1..=limits::DEVICES).contains(&list.len()));
        let written: Vec<_> = list.iter().map(Selector::to_string).collect();
        assert_eq!(Selector::parse_list(&written.join(",")), Ok(list));
    }
}

/// `CUDA_VISIBLE_DEVICES`.
pub fn mask(text: &str) {
    let devices = MACHINE.list();
    let read = |mask: &str| visible(mask, &MACHINE, &devices);
    let positions = read(text);
    assert_eq!(BTreeSet::from_iter(&positions).len(), positions.len());
    let uuids: Vec<_> = positions.iter().map(|&at| devices[at].uuid()).collect();
    assert_eq!(read(&uuids.join(",")), positions);
    // CUDA stops at the first entry that is not valid.
    assert_eq!(read(&format!("{text},-1,0")), positions);
}

/// `config.toml`.
pub fn config(text: &str) {
    let Some(config) = accepted(Config::parse(text, "config.toml")) else {
        return;
    };
    let mut ledger = Ledger::default();
    for keys in [
        "preemptible=true",
        "queue=prod gpus=2",
        "gpu-mem=50% cpus=1 host-mem=1G disk=1G ports=2 resource=fpga",
    ] {
        submit(&mut ledger, &config, &request(keys));
    }
}

/// `history.jsonl`.
pub fn history(bytes: &[u8]) {
    let lines = history::parse(bytes);
    assert_eq!(history::parse(&history::encode(&lines)), lines);
    let names = Names::default();
    let events = lines.into_iter().map(|line| line.into_event(&names));
    let events: Vec<_> = events.collect();
    let mut tally = history::Tally::new(0, |event| &event.user);
    events.iter().for_each(|event| tally.add_ended(event));
    let totals = tally.totals();
    let hours = || totals.iter().map(|total| total.gpu_hours);
    assert!(hours().all(|hours| hours.is_finite() && hours >= 0.0));
    let ended = events.iter().filter(|event| event.held_ms.is_some());
    let counted: u32 = totals.iter().map(|total| total.leases).sum();
    assert_eq!(counted as usize, ended.count());
}
