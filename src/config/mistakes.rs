//! Names the cause of the slips that people make in `config.toml`.

use toml::{Table, Value};

use super::Config;
use crate::text::{quoted, unknown};

const KEYS: &[&str] = &[
    "order",
    "usage-half-life",
    "overdue-after",
    "idle-timeout",
    "unmanaged-above",
    "exclude",
    "capacity",
    "overhead",
    "resources",
    "queues",
    "max-gpus-per-user",
    "delegates",
];
const CAPACITY_KEYS: &[&str] = &["cpus", "host-mem", "disk", "ports"];
const QUEUE_KEYS: &[&str] = &["quota", "borrow-limit", "lend-limit"];
const OVERHEAD_KEYS: &[&str] = &["cpus", "host-mem", "disk", "gpu-mem"];

/// What is wrong with a line that TOML's grammar refuses, where its own message would mislead.
pub(super) fn in_syntax(line: &str) -> Option<String> {
    if line.contains(['“', '”', '‘', '’']) {
        return Some("it has curly quotes; use straight ones".to_owned());
    }
    let line = line.split('#').next()?.trim();
    let Some((key, value)) = line.split_once('=') else {
        let is_yaml = line.contains(':') && !line.contains(['"', '\'']);
        return is_yaml.then(|| "write it as key = value, with an equals sign".to_owned());
    };
    let (key, value) = (key.trim(), value.trim());
    if value.is_empty() || value.contains(['"', '\'', '{']) || value.parse::<Value>().is_ok() {
        return None;
    }
    let mended = match value.strip_prefix('[') {
        Some(list) => {
            let items = list.trim_end_matches(']').split(',');
            format!(
                "[{}]",
                Vec::from_iter(items.map(|it| quoted(it.trim()))).join(", ")
            )
        }
        None => quoted(value),
    };
    Some(format!("the value needs quotes; write {key} = {mended}"))
}

/// Keys of the top level that stand after a `[section]`, and so belong to that.
pub(super) fn misplaced(table: &Table) -> impl Iterator<Item = String> {
    sections(table).skip(1).flat_map(|(name, section, _)| {
        let strays = section
            .iter()
            .filter(|(key, value)| is_misplaced(key, value));
        strays.map(move |(key, _)| {
            format!(
                "{key} stands under [{name}], so it is not taken as the pool's setting; move it \
                 to the top of the file, above the first [section]"
            )
        })
    })
}

fn is_misplaced(key: &str, value: &Value) -> bool {
    KEYS.contains(&key) && !value.is_table()
}

/// Unknown keys only warn, as a later version may share the file.
pub(super) fn warnings(table: &Table, config: &Config) -> Vec<String> {
    let mut warnings = Vec::from_iter(misplaced(table));
    for (name, section, known) in sections(table) {
        let Some(known) = known else {
            continue;
        };
        let is_unknown = |(key, value): &(&String, &Value)| {
            !known.contains(&key.as_str()) && (name.is_empty() || !is_misplaced(key, value))
        };
        let keys = section.iter().filter(is_unknown);
        warnings.extend(keys.map(|(key, _)| unknown("key", key, known.iter().copied())));
    }
    warnings.extend(config.exclude.iter().filter_map(|entry| {
        let index = entry.index_it_resembles()?;
        Some(format!(
            "exclude takes {entry} as the start of a UUID, not as GPU {index}; give more of the UUID"
        ))
    }));
    warnings
}

/// The top level and then each section: its name, its content, and its keys unless any will do.
fn sections(
    top: &Table,
) -> impl Iterator<Item = (String, &Table, Option<&'static [&'static str]>)> {
    let named = [
        ("capacity", Some(CAPACITY_KEYS)),
        ("overhead", Some(OVERHEAD_KEYS)),
        ("resources", None),
        ("queues", None),
    ];
    let section = |name: &str| top.get(name)?.as_table();
    let named = named
        .into_iter()
        .filter_map(move |(name, keys)| Some((name.to_owned(), section(name)?, keys)));
    let queues = section("queues")
        .into_iter()
        .flatten()
        .filter_map(|(name, queue)| {
            Some((
                format!("queues.{name}"),
                queue.as_table()?,
                Some(QUEUE_KEYS),
            ))
        });
    [(String::new(), top, Some(KEYS))]
        .into_iter()
        .chain(named)
        .chain(queues)
}
