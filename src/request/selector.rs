//! Lists of devices as people write them, and paste them from other tools.

use std::fmt;

use crate::inventory::{BusId, bare_uuid};
use crate::text::quoted;
use crate::{Error, Result, limits};

/// The first group of a UUID. Fewer digits with nothing in front are taken for an index.
const SHORTEST_BARE_UUID: usize = 8;

/// One device, by NVML's index, by the start of its UUID or by its PCI address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Selector {
    Index(u32),
    Uuid(String),
    Bus(BusId),
}

impl Selector {
    /// Reads `0,2-3,GPU-8cd7`, also with other separators and in brackets.
    pub fn parse_list(text: &str) -> Result<Vec<Self>> {
        // As from an unset variable in a script, so a device may be missing.
        if text.replace(' ', "").contains(",,") {
            return Err(Error::invalid(format!(
                "{} has an empty place",
                quoted(text)
            )));
        }
        let mut list = Vec::new();
        for item in items(text) {
            match (Self::parse_lasting(&item), parse_range(&item)) {
                (Some(selector), _) => list.push(selector),
                (None, Some(range)) => {
                    list.extend(range.take(limits::DEVICES + 1).map(Self::Index))
                }
                (None, None) => return Err(not_a_device(&item)),
            }
            if list.len() > limits::DEVICES {
                let limit = limits::DEVICES;
                return Err(Error::invalid(format!(
                    "more than {limit} devices are listed"
                )));
            }
        }
        if list.is_empty() {
            return Err(not_a_device(text));
        }
        Ok(list)
    }

    /// A name that, unlike an index, means the same in every container.
    fn parse_lasting(text: &str) -> Option<Self> {
        let bare = bare_uuid(text);
        let is_uuid = if bare.len() < text.len() {
            (1..128).contains(&bare.len()) && bare.bytes().all(|byte| byte.is_ascii_graphic())
        } else {
            let first_group = bare.split('-').next().unwrap_or_default();
            first_group.len() == SHORTEST_BARE_UUID
                && bare.len() <= 36
                && bare.bytes().all(|it| it.is_ascii_hexdigit() || it == b'-')
        };
        let uuid = is_uuid.then(|| Self::Uuid(text.to_owned()));
        uuid.or_else(|| BusId::parse(text).map(Self::Bus))
    }

    /// Whether it names the device with this UUID and PCI address.
    pub fn matches(&self, uuid: &str, bus_id: Option<&str>) -> bool {
        let starts = |whole: &str, start: &str| {
            let head = whole.get(..start.len());
            head.is_some_and(|head| head.eq_ignore_ascii_case(start))
        };
        match self {
            Self::Index(_) => false,
            Self::Bus(wanted) => bus_id.and_then(BusId::parse) == Some(*wanted),
            Self::Uuid(start) if bare_uuid(start) == start || bare_uuid(uuid) == uuid => {
                starts(bare_uuid(uuid), bare_uuid(start))
            }
            Self::Uuid(start) => starts(uuid, start),
        }
    }

    /// For `GPU-2`, which reads both as the start of a UUID and as an index, that index.
    pub fn index_it_resembles(&self) -> Option<u32> {
        match self {
            Self::Uuid(start) if bare_uuid(start).len() <= 2 => bare_uuid(start).parse().ok(),
            _ => None,
        }
    }
}

fn items(text: &str) -> Vec<String> {
    let is_separator = |c: char| c.is_whitespace() || ",;[](){}'\"".contains(c);
    // Of a line of `nvidia-smi -L`, only the UUID counts.
    let lines = text
        .lines()
        .map(|line| line.split_once("UUID:").map_or(line, |it| it.1));
    let words = lines.flat_map(|line| line.split(is_separator));
    let is_label = |word: &str| ["", "gpu", "uuid", "uuid:"].contains(&&*word.to_lowercase());
    let mut items: Vec<String> = Vec::new();
    for word in words.filter(|word| !is_label(word)) {
        match items.last_mut() {
            // A range with spaces around its dash.
            Some(last) if last.ends_with('-') || word.starts_with('-') => last.push_str(word),
            _ => items.push(word.to_owned()),
        }
    }
    items
}

/// `2`, `2-3`, or `GPU2` as in `nvidia-smi topo -m`.
fn parse_range(item: &str) -> Option<std::ops::RangeInclusive<u32>> {
    let item = item.to_lowercase();
    let item = item.strip_prefix("gpu").unwrap_or(&item);
    let (first, last) = item.split_once('-').unwrap_or((item, item));
    Some(first.parse().ok()?..=last.parse().ok()?).filter(|range| !range.is_empty())
}

fn not_a_device(item: &str) -> Error {
    let why = match item.to_lowercase() {
        it if it.starts_with("cuda:") => {
            "is CUDA's number inside one process; give the index that nvidia-smi prints, or the UUID"
        }
        it if it == "all" => "is not a list; to ask for every GPU, set gpus to all",
        _ => "is not an index, a range such as 2-3, a UUID or a PCI bus id",
    };
    Error::invalid(format!("{} {why}", quoted(item)))
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // Bare, it would be read back as the start of a UUID.
            Self::Index(index) if index.to_string().len() == SHORTEST_BARE_UUID => {
                write!(out, "0{index}")
            }
            Self::Index(index) => index.fmt(out),
            Self::Uuid(prefix) => prefix.fmt(out),
            Self::Bus(address) => address.fmt(out),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Selector::{self, Index, Uuid};

    #[test]
    fn indices_ranges_and_uuids_mix() {
        let expected = vec![Index(0), Index(2), Index(3), Uuid("GPU-8c".into())];
        assert_eq!(Selector::parse_list("0, 2-3,GPU-8c"), Ok(expected));
    }

    #[test]
    fn every_way_to_write_a_list_gives_the_same() {
        for text in [
            "0,1,",
            "0 1",
            "0;1",
            "[0, 1]",
            "0 - 1",
            "GPU0,gpu 1",
            "'0','1'",
            "0\r\n1\r\n",
        ] {
            assert_eq!(
                Selector::parse_list(text),
                Ok(vec![Index(0), Index(1)]),
                "{text}"
            );
        }
    }

    #[test]
    fn index_of_any_length_reads_back_as_an_index() {
        for index in (0..10).map(|power| Index(10_u32.pow(power))) {
            assert_eq!(Selector::parse_list(&index.to_string()), Ok(vec![index]));
        }
    }

    #[test]
    fn malformed_and_huge_lists_are_refused() {
        for text in [
            "",
            ",",
            "0,,1",
            "3-1",
            "-1",
            "GPU-",
            "zero",
            "0-4000000000",
            "cuda:0",
            "0.1",
        ] {
            assert!(Selector::parse_list(text).is_err(), "{text}");
        }
    }
}
