//! The groups of a gang, as in `executor:members=3,gpus=1,host-mem=8G`.

use super::{Request, unknown_key};
use crate::text::{label, quoted};
use crate::units::parse_count;
use crate::{Error, Result, limits};

/// The keys that describe one member. Lists cannot be among them, as commas part the keys.
const MEMBER_KEYS: [&str; 12] = [
    "members",
    "gpus",
    "model",
    "min-gpu-mem",
    "gpu-mem",
    "mig",
    "nvlink",
    "cpus",
    "host-mem",
    "disk",
    "ports",
    "resource",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GroupRequest {
    pub name: String,
    pub members: u32,
    pub request: Request,
}

impl Request {
    pub(super) fn add_group(&mut self, text: &str) -> Result<()> {
        let (name, keys) = text.split_once(':').unwrap_or((text, ""));
        if name.contains(['=', ',']) {
            return Err(Error::invalid(format!(
                "{} has no name in front; write it like worker:members=4,gpus=1",
                quoted(text)
            )));
        }
        if keys
            .split(',')
            .skip(1)
            .any(|it| it.starts_with(|c: char| c.is_ascii_digit()))
        {
            return Err(Error::invalid(format!(
                "{} has a comma inside a value, but commas part a group's keys; write decimals with a point",
                quoted(text)
            )));
        }
        let mut group = GroupRequest {
            name: label(name.trim())?,
            members: 1,
            request: Self::new(),
        };
        for setting in keys
            .split(',')
            .map(str::trim)
            .filter(|setting| !setting.is_empty())
        {
            match setting
                .split_once('=')
                .map_or((setting, "true"), |(key, value)| (key.trim(), value))
            {
                ("members", count) => group.members = parse_count(count)?,
                (key, value) if MEMBER_KEYS.contains(&key) => _ = group.request.set(key, value)?,
                (key, _) => {
                    return Err(Error::invalid(unknown_key(
                        "key of a group",
                        key,
                        MEMBER_KEYS,
                    )));
                }
            }
        }
        let members: usize = self
            .gang
            .iter()
            .chain([&group])
            .map(|group| group.members as usize)
            .sum();
        if group.members == 0 || members > limits::MEMBERS {
            return Err(Error::invalid(format!(
                "a group needs a member, and a gang can have up to {}",
                limits::MEMBERS
            )));
        }
        if self.gang.iter().any(|other| other.name == group.name) {
            return Err(Error::invalid(format!(
                "group {} is given twice",
                quoted(&group.name)
            )));
        }
        self.gang.push(group);
        Ok(())
    }

    /// Which devices a group may have: the launcher's filters, unless the group has its own.
    pub(crate) fn filters_of(&self, group: &str) -> Self {
        let own = self
            .gang
            .iter()
            .find(|known| known.name == group)
            .map(|known| &known.request);
        Self {
            devices: self.devices.clone(),
            model: own.and_then(|own| own.model.clone()).or(self.model.clone()),
            min_gpu_mem: own.and_then(|own| own.min_gpu_mem).or(self.min_gpu_mem),
            ..Self::new()
        }
    }
}
