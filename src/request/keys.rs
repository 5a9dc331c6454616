//! The one table of request keys. The command line and every binding share its parsers.

use super::values::{
    add_resource, parse_gpus, parse_idle_timeout, parse_memory, parse_priority, parse_profile,
    parse_share, parse_within, set_count,
};
use super::{Request, Selector};
use crate::Result;
use crate::ledger::{Amount, PORTS};
use crate::text::{free_text, label};
use crate::units::{format_decimal, parse_cpus, parse_flag, parse_millis};

/// One thing that a request can say.
#[derive(Clone, Copy, Debug)]
pub struct Key {
    /// As in `--min-gpu-mem`, without the dashes in front.
    pub name: &'static str,
    /// Its one-letter flag on the command line.
    pub short: Option<char>,
    /// What help calls its value. None for a flag, which is set to `true` or `false`.
    pub value_name: Option<&'static str>,
    /// Whether setting it again adds to it.
    pub repeatable: bool,
    /// One line of help.
    pub help: &'static str,
    pub(super) unit: Unit,
    pub(super) apply: Apply,
}

type Apply = fn(&mut Request, &str) -> Result<()>;

/// What a plain number means for a key.
#[derive(Clone, Copy, Debug)]
pub(super) enum Unit {
    Text,
    Count,
    Bytes,
    Millis,
    Millicpus,
}

impl Unit {
    pub(super) fn spell(self, number: u64) -> Option<String> {
        match self {
            Self::Text => None,
            Self::Count => Some(number.to_string()),
            Self::Millis => Some(format!("{number}ms")),
            Self::Millicpus => Some(format_decimal(number, 3)),
            Self::Bytes => Some(format!("{number}B")),
        }
    }
}

/// A kind of value: its name in help, and its unit. `bindings/generator` chooses a key's C++ and
/// Python types by the name of the constant, so each key must use one of these.
type Value = (Option<&'static str>, Unit);
const FLAG: Value = (None, Unit::Count);
const COUNT: Value = (Some("N"), Unit::Count);
const SIZE: Value = (Some("SIZE"), Unit::Bytes);
const DURATION: Value = (Some("DURATION"), Unit::Millis);
const TEXT: Value = (Some("TEXT"), Unit::Text);
const LIST: Value = (Some("LIST"), Unit::Text);
const LEASE: Value = (Some("LEASE"), Unit::Text);
const GPUS: Value = COUNT;
const RANK: Value = COUNT;
const CPUS: Value = (Some("N"), Unit::Millicpus);
const PROFILE: Value = (Some("PROFILE"), Unit::Text);
const RESOURCE: Value = (Some("NAME=N"), Unit::Text);
const GROUP: Value = (Some("GROUP"), Unit::Text);

const fn key(name: &'static str, value: Value, help: &'static str, apply: Apply) -> Key {
    Key {
        name,
        short: None,
        value_name: value.0,
        repeatable: false,
        help,
        unit: value.1,
        apply,
    }
}

/// Every request key.
pub const KEYS: &[Key] = &[
    Key {
        short: Some('g'),
        ..key(
            "gpus",
            GPUS,
            "How many GPUs, or `all` [default: 1]",
            |r, v| parse_gpus(v).map(|count| r.gpus = Some(count)),
        )
    },
    key(
        "devices",
        LIST,
        "Only these indices, UUIDs or bus ids, as in 0,2-3; without -g, all of them",
        |r, v| Selector::parse_list(v).map(|list| r.devices = Some(list)),
    ),
    key("prefer", LIST, "Try these devices first", |r, v| {
        Selector::parse_list(v).map(|list| r.prefer = list)
    }),
    key(
        "model",
        TEXT,
        "Only GPUs whose name contains this, in any case",
        |r, v| free_text(v.trim()).map(|model| r.model = Some(model)),
    ),
    key(
        "min-gpu-mem",
        SIZE,
        "Only GPUs that are sold with at least this much memory",
        |r, v| parse_memory(v).map(|bytes| r.min_gpu_mem = Some(bytes)),
    ),
    key(
        "gpu-mem",
        SIZE,
        "A share of each device in place of the whole, as in 20G or 25%",
        |r, v| parse_share(v).map(|share| r.need.share = Some(share)),
    ),
    key(
        "mig",
        PROFILE,
        "MIG instances of this profile in place of GPUs, as in 1g.10gb",
        |r, v| parse_profile(v).map(|profile| r.need.mig = Some(profile)),
    ),
    key(
        "nvlink",
        FLAG,
        "Every pair of the GPUs must be joined by NVLink",
        |r, v| parse_flag(v).map(|on| r.need.nvlink = on),
    ),
    key("cpus", CPUS, "CPUs to book, as in 4 or 0.5", |r, v| {
        parse_cpus(v).map(|size| _ = r.need.amounts.insert(Amount::Cpus, size))
    }),
    key("host-mem", SIZE, "Host memory to book", |r, v| {
        parse_memory(v).map(|size| _ = r.need.amounts.insert(Amount::HostMem, size))
    }),
    key("disk", SIZE, "Disk space to book", |r, v| {
        parse_memory(v).map(|size| _ = r.need.amounts.insert(Amount::Disk, size))
    }),
    key("ports", COUNT, "How many free TCP ports to book", |r, v| {
        set_count(&mut r.need, PORTS.to_owned(), v)
    }),
    Key {
        repeatable: true,
        ..key(
            "resource",
            RESOURCE,
            "Addresses of a resource in config.toml, as in fpga=2",
            |r, v| add_resource(&mut r.need, v),
        )
    },
    key(
        "ignore-unmanaged",
        FLAG,
        "Accept a GPU that is in use without a lease",
        |r, v| parse_flag(v).map(|on| r.ignore_unmanaged = on),
    ),
    key(
        "within",
        LEASE,
        "Draw on the GPUs of the lease with this id or name, or `none` [default: the lease that the caller runs under]",
        |r, v| parse_within(v).map(|within| r.within = within),
    ),
    key(
        "name",
        TEXT,
        "A name, unique for this user, to use in place of its id and to restart it by",
        |r, v| label(v).map(|name| r.name = Some(name)),
    ),
    key(
        "restart-window",
        DURATION,
        "Keep a named lease this long after its last process [default: 0]",
        |r, v| parse_millis(v).map(|window| r.restart_window = window),
    ),
    key(
        "user",
        TEXT,
        "Whom to show and charge; only for root and delegates",
        |r, v| label(v).map(|user| r.user = Some(user)),
    ),
    key(
        "app",
        TEXT,
        "The application that it is part of [default: GPUDIBS_APP, else SPARK_APPLICATION_ID]",
        |r, v| label(v).map(|app| r.app = Some(app)),
    ),
    Key {
        repeatable: true,
        ..key(
            "gang",
            GROUP,
            "Book places for a group of members, as in worker:members=4,gpus=1",
            Request::add_group,
        )
    },
    key(
        "claim-within",
        DURATION,
        "Free a gang's unclaimed places after this long [default: 15m]",
        |r, v| parse_millis(v).map(|time| r.terms.claim_within = Some(time)),
    ),
    key(
        "group",
        TEXT,
        "Take a place in this group of the app's gang",
        |r, v| label(v.trim()).map(|group| r.group = Some(group)),
    ),
    key(
        "queue",
        TEXT,
        "The queue in config.toml whose quota it uses [default: default]",
        |r, v| label(v.trim()).map(|queue| r.terms.queue = Some(queue)),
    ),
    key(
        "priority",
        RANK,
        "Higher goes first, and may evict lower [default: 0]",
        |r, v| parse_priority(v).map(|priority| r.terms.priority = priority),
    ),
    key(
        "preemptible",
        FLAG,
        "It may be evicted for other requests",
        |r, v| parse_flag(v).map(|on| r.terms.preemptible = on),
    ),
    key(
        "requeue",
        FLAG,
        "It runs again after an eviction or a resume",
        |r, v| parse_flag(v).map(|on| r.terms.requeue = on),
    ),
    key(
        "grace",
        DURATION,
        "How long it has to stop when asked [default: 30s]",
        |r, v| parse_millis(v).map(|time| r.terms.grace = Some(time)),
    ),
    key(
        "time-limit",
        DURATION,
        "Stop it after this much held time, over all attempts",
        |r, v| parse_millis(v).map(|time| r.terms.time_limit = Some(time)),
    ),
    key("note", TEXT, "A remark to show in status", |r, v| {
        free_text(v).map(|note| r.note = Some(note))
    }),
    key(
        "export-uuids",
        FLAG,
        "Put UUIDs in CUDA_VISIBLE_DEVICES in place of indices",
        |r, v| parse_flag(v).map(|on| r.export_uuids = on),
    ),
    key(
        "idle-timeout",
        DURATION,
        "Stop it once its GPUs have been idle this long and somebody waits for them, or `off`",
        |r, v| parse_idle_timeout(v).map(|time| r.terms.idle_timeout = Some(time)),
    ),
];
