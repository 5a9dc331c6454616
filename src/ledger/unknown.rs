//! Fields that a later version wrote.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// Every record has one and nearly all are empty. A list is then quicker than a map to compare,
/// copy and drop.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Unknown(pub Vec<(String, Value)>);

impl Serialize for Unknown {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl<'de> Deserialize<'de> for Unknown {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        BTreeMap::deserialize(input).map(|fields| Self(Vec::from_iter(fields)))
    }
}
