//! `config.toml`: the one policy that every process of a pool follows.

mod mistakes;
mod values;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde::Deserialize;

use crate::inventory::Device;
use crate::ledger::{Amount, Millis, PORTS};
use crate::request::Selector;
use crate::{Error, ErrorKind, Result, text};

pub(crate) const FILE_NAME: &str = "config.toml";
const HOUR: Millis = 3_600_000;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Config {
    #[serde(deserialize_with = "values::order")]
    pub order: Order,
    #[serde(deserialize_with = "values::half_life")]
    pub usage_half_life: Millis,
    #[serde(deserialize_with = "values::duration")]
    pub overdue_after: Millis,
    /// 0 is off.
    #[serde(deserialize_with = "values::duration_or_off")]
    pub idle_timeout: Millis,
    #[serde(deserialize_with = "values::size")]
    pub unmanaged_above: u64,
    #[serde(deserialize_with = "values::devices")]
    pub exclude: Vec<Selector>,
    pub capacity: Capacity,
    pub overhead: Overhead,
    #[serde(deserialize_with = "values::resources")]
    pub resources: BTreeMap<String, Vec<String>>,
    pub queues: BTreeMap<String, Queue>,
    /// Millionths of a GPU.
    #[serde(deserialize_with = "values::some_gpus")]
    pub max_gpus_per_user: Option<u64>,
    #[serde(deserialize_with = "values::list")]
    pub delegates: Vec<String>,
    #[serde(skip)]
    pub warnings: Vec<String>,
    /// Of the file's text, so that waiters can tell when it changes.
    #[serde(skip)]
    pub digest: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Fair,
    Fifo,
    BestEffort,
}

/// In millionths of a GPU.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Queue {
    #[serde(deserialize_with = "values::some_gpus")]
    pub quota: Option<u64>,
    #[serde(deserialize_with = "values::some_gpus")]
    pub borrow_limit: Option<u64>,
    #[serde(deserialize_with = "values::some_gpus")]
    pub lend_limit: Option<u64>,
}

/// What may be booked, where that is not all that the host has.
#[derive(Clone, Debug, Deserialize)]
#[serde(default = "default_capacity", rename_all = "kebab-case")]
pub(crate) struct Capacity {
    #[serde(deserialize_with = "values::some_cpus")]
    cpus: Option<u64>,
    #[serde(deserialize_with = "values::some_size")]
    host_mem: Option<u64>,
    #[serde(deserialize_with = "values::some_size")]
    disk: Option<u64>,
    #[serde(deserialize_with = "values::ports")]
    ports: RangeInclusive<u16>,
}

/// What a launcher or a CUDA context takes out of the size asked.
#[derive(Clone, Debug, Deserialize)]
#[serde(default = "default_overhead", rename_all = "kebab-case")]
pub(crate) struct Overhead {
    #[serde(deserialize_with = "values::cpus")]
    cpus: u64,
    #[serde(deserialize_with = "values::size")]
    host_mem: u64,
    #[serde(deserialize_with = "values::size")]
    disk: u64,
    #[serde(deserialize_with = "values::size")]
    pub gpu_mem: u64,
}

fn default_capacity() -> Capacity {
    Config::default().capacity
}

fn default_overhead() -> Overhead {
    Config::default().overhead
}

impl Capacity {
    pub fn of(&self, amount: Amount) -> Option<u64> {
        [self.cpus, self.host_mem, self.disk][amount as usize]
    }
}

impl Overhead {
    pub fn of(&self, amount: Amount) -> u64 {
        [self.cpus, self.host_mem, self.disk][amount as usize]
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            order: Order::Fair,
            usage_half_life: 7 * 24 * HOUR,
            overdue_after: 56 * HOUR,
            idle_timeout: 0,
            unmanaged_above: 1 << 30,
            exclude: Vec::new(),
            capacity: Capacity {
                cpus: None,
                host_mem: None,
                disk: None,
                ports: 29600..=29999,
            },
            // The last is an estimate of one CUDA context.
            overhead: Overhead {
                cpus: 10,
                host_mem: 32 << 20,
                disk: 1 << 20,
                gpu_mem: 512 << 20,
            },
            resources: BTreeMap::new(),
            queues: BTreeMap::new(),
            max_gpus_per_user: None,
            delegates: Vec::new(),
            warnings: Vec::new(),
            digest: 0,
        }
    }
}

impl Config {
    /// `path` only names the file in messages.
    pub fn parse(source: &str, path: &str) -> Result<Self> {
        let refuse = |error: toml::de::Error, cause: &dyn Fn(&str) -> Option<String>| {
            let offset = error.span().map_or(0, |span| span.start);
            let before = source.get(..offset).unwrap_or(source);
            let line = before.matches('\n').count() + 1;
            let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
            let cause = source.lines().nth(line - 1).and_then(cause);
            let problem = text::printable(cause.as_deref().unwrap_or(error.message().trim()));
            Self::refusal(&format!("{path}, line {line}, column {column}: {problem}"))
        };
        let table: toml::Table =
            toml::from_str(source).map_err(|error| refuse(error, &mistakes::in_syntax))?;
        let is_misplaced = |line: &str| {
            let key = line.split('=').next()?.trim();
            mistakes::misplaced(&table).find(|advice| advice.starts_with(&format!("{key} ")))
        };
        let mut config: Self = toml::from_str(source).map_err(|it| refuse(it, &is_misplaced))?;
        // Only a list of names is left to mean a resource that is called `exclude`.
        let excluded = table
            .get("resources")
            .and_then(|it| it.get("exclude")?.as_array());
        if excluded.is_some_and(|list| list.iter().any(toml::Value::is_integer)) {
            let advice = is_misplaced("exclude").unwrap_or_default();
            return Err(Self::refusal(&format!("{path}: {advice}")));
        }
        let warnings = mistakes::warnings(&table, &config).into_iter();
        let located = |warning: String| format!("{path}: {}", text::printable(&warning));
        config.warnings = warnings.map(located).collect();
        config.digest = crc32fast::hash(source.as_bytes());
        Ok(config)
    }

    pub fn refusal(problem: &str) -> Error {
        let message =
            format!("{problem}\nNothing is granted until that file is mended or removed.");
        Error::new(ErrorKind::BadConfig, message)
    }

    /// Every port, or every address of a named resource, but the first `skip`.
    pub fn addresses(&self, name: &str, skip: usize) -> Box<dyn Iterator<Item = String> + '_> {
        match name {
            PORTS => Box::new(
                self.capacity
                    .ports
                    .clone()
                    .skip(skip)
                    .map(|port| port.to_string()),
            ),
            _ => Box::new(
                self.resources
                    .get(name)
                    .into_iter()
                    .flat_map(move |all| all.iter().skip(skip))
                    .cloned(),
            ),
        }
    }

    /// Whether a request can be held back by anything but resources.
    pub fn has_limits(&self) -> bool {
        !self.queues.is_empty() || self.max_gpus_per_user.is_some()
    }

    pub fn excludes(&self, device: Device<'_>) -> bool {
        self.excludes_gpu(device.uuid(), None)
            || self.excludes_gpu(&device.gpu.uuid, device.gpu.bus_id.as_deref())
    }

    pub fn excludes_gpu(&self, uuid: &str, bus_id: Option<&str>) -> bool {
        self.exclude.iter().any(|entry| entry.matches(uuid, bus_id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bad_value_is_located() {
        let error = Config::parse("# pool\r\norder = \"random\"\r\n", "f").unwrap_err();
        assert!(
            error.to_string().starts_with("f, line 2, column 9:"),
            "{error}"
        );
    }

    #[test]
    fn fair_share_durations_need_a_unit() {
        let overdue = |value| Config::parse(&format!("overdue-after = {value}"), "f");
        for value in ["'48h'", "'2 Days'", "'2-0'", "'48:00:00'"] {
            assert_eq!(overdue(value).unwrap().overdue_after, 48 * HOUR);
        }
        for value in ["48", "'48:00'"] {
            assert!(
                overdue(value)
                    .unwrap_err()
                    .to_string()
                    .contains("needs a unit")
            );
        }
        assert!(Config::parse("usage-half-life = 0", "f").is_err());
    }

    #[test]
    fn unknown_key_only_warns() {
        let config = Config::parse("ordre = 1\norder = \"fifo\"", "f").unwrap();
        assert_eq!(config.order, Order::Fifo);
        assert_eq!(
            config.warnings,
            ["f: unknown key \"ordre\"; did you mean \"order\"?"]
        );
    }
}
