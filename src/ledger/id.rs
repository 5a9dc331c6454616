//! Lease ids.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, text};

const WIDTH: usize = 10;
const MOST_DIGITS: usize = 13;
const RADIX: u64 = 36;

/// Names a lease from its submission to its end, and is never used again.
///
/// It is the time of arrival in microseconds, raised if need be to keep ids rising. So ids sort by
/// arrival, and stay unique even if the ledger is lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LeaseId(pub(crate) u64);

impl LeaseId {
    pub(crate) fn not_granted(self) -> Error {
        Error::invalid(format!("lease {self} has not been granted"))
    }

    pub(crate) fn ended(self) -> Error {
        Error::new(crate::ErrorKind::Ended, format!("lease {self} has ended"))
    }

    pub(crate) fn next(self, unix_micros: u64) -> Self {
        Self(unix_micros.max(self.0.saturating_add(1)))
    }

    fn text(self, digits: &mut [u8; MOST_DIGITS]) -> &str {
        digits.fill(b'0');
        let (mut rest, mut start) = (self.0, digits.len());
        while rest > 0 {
            start -= 1;
            digits[start] = b"0123456789abcdefghijklmnopqrstuvwxyz"[(rest % RADIX) as usize];
            rest /= RADIX;
        }
        let digits = &digits[start.min(digits.len() - WIDTH)..];
        str::from_utf8(digits).expect("digits are ASCII")
    }
}

impl fmt::Display for LeaseId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.text(&mut [0; MOST_DIGITS]))
    }
}

impl FromStr for LeaseId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self, Error> {
        let plain = id
            .bytes()
            .all(|b| b.is_ascii_digit() || b.is_ascii_lowercase());
        match u64::from_str_radix(id, RADIX as u32) {
            Ok(number) if plain && id.len() >= WIDTH => Ok(Self(number)),
            _ => Err(Error::invalid(format!(
                "{} is not a lease id; `gpudibs status` lists them",
                text::quoted(id)
            ))),
        }
    }
}

impl Serialize for LeaseId {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(self.text(&mut [0; MOST_DIGITS]))
    }
}

impl<'de> Deserialize<'de> for LeaseId {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        String::deserialize(input)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::LeaseId;

    #[test]
    fn ids_survive_text_and_rise_when_the_clock_falls() {
        for number in [0, 35, 1_798_000_000_000_000, u64::MAX] {
            assert_eq!(LeaseId(number).to_string().parse(), Ok(LeaseId(number)));
        }
        assert_eq!(LeaseId(100).next(5), LeaseId(101));
        assert!("../../etc/x".parse::<LeaseId>().is_err());
    }
}
