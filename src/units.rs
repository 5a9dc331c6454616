//! Counts, sizes and durations as people write them.

use std::time::Duration;

use crate::text::quoted;
use crate::{Error, Result, limits};

/// One whole GPU, in the integer unit that fractions of one are counted in.
pub(crate) const WHOLE: u64 = 1_000_000;
const SIZE_UNITS: [&str; 6] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
const TIME_UNITS: [(&str, u64); 5] = [
    ("d", 86_400_000),
    ("h", 3_600_000),
    ("m", 60_000),
    ("s", 1000),
    ("ms", 1),
];

/// A decimal number times `unit`, rounded down, in exact arithmetic. None if malformed or too large.
pub(crate) fn scaled(number: &str, unit: u64) -> Option<u64> {
    if has_unclear_comma(number) {
        return None;
    }
    let (whole, fraction) = number.split_once(['.', ',']).unwrap_or((number, ""));
    let digits = [whole, fraction].concat();
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
    let product = digits.parse::<u128>().ok()?.checked_mul(unit.into())?;
    (product / divisor).try_into().ok()
}

/// `1,5` has a decimal comma, but `1,024` may have either that or a separator of thousands.
fn has_unclear_comma(text: &str) -> bool {
    let digits = |part: &str| part.bytes().take_while(u8::is_ascii_digit).count();
    let parts = text.split_once(',');
    parts.is_some_and(|(whole, rest)| digits(whole) > 0 && whole != "0" && digits(rest) == 3)
}

/// Refuses a number. `why` completes a sentence about it, unless its comma is the cause.
pub(crate) fn refuse(text: &str, why: &str) -> Error {
    let why = match has_unclear_comma(text.trim()) {
        true => "has a comma that could mark decimals or thousands; use a point, or nothing",
        false => why,
    };
    Error::invalid(format!("{} {why}", quoted(text)))
}

fn split_number(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_digit() && !matches!(c, '.' | ','));
    let (number, rest) = text.split_at(end.unwrap_or(text.len()));
    (number, rest.trim_start())
}

/// A program that computed the count may write it as `2.0`.
pub(crate) fn parse_count(text: &str) -> Result<u32> {
    let digits = text.trim().strip_suffix(".0").unwrap_or(text.trim());
    digits.parse().map_err(|_| {
        let text = quoted(text);
        Error::invalid(format!(
            "{text} is not a count; use a whole number such as 2"
        ))
    })
}

/// Thousandths of a CPU, which Kubernetes writes as `500m`.
pub(crate) fn parse_cpus(text: &str) -> Result<u64> {
    let millicpus = text.trim().strip_suffix('m').map(|it| scaled(it, 1));
    millicpus
        .unwrap_or_else(|| scaled(text.trim(), 1000))
        .filter(|&millicpus| millicpus <= u32::MAX.into())
        .ok_or_else(|| refuse(text, "is not a number of CPUs, such as 4 or 0.5"))
}

/// Millionths of a GPU.
pub(crate) fn parse_gpu_quota(text: &str) -> Result<u64> {
    scaled(text.trim(), WHOLE)
        .filter(|&quota| quota <= WHOLE * WHOLE)
        .ok_or_else(|| refuse(text, "is not a number of GPUs, such as 4 or 0.5"))
}

/// Writes millionths of a GPU, to two decimals.
pub(crate) fn format_gpus(millionths: u64) -> String {
    let number = format_decimal(millionths.div_ceil(WHOLE / 100), 2);
    format!("{number} GPU{}", if number == "1" { "" } else { "s" })
}

/// Writes `scaled` with its last `places` digits behind the point, and no zeros at the end.
pub(crate) fn format_decimal(scaled: u64, places: u32) -> String {
    let unit = 10u64.pow(places);
    let text = format!(
        "{}.{:0width$}",
        scaled / unit,
        scaled % unit,
        width = places as usize
    );
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub(crate) fn parse_flag(text: &str) -> Result<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(Error::invalid(format!(
            "{} is not true or false",
            quoted(text)
        ))),
    }
}

/// Bytes. Every spelling of a unit is a power of 1024.
pub(crate) fn parse_size(text: &str) -> Result<u64> {
    let (number, unit) = split_number(text.trim());
    if unit.is_empty() && !number.is_empty() {
        // nvidia-smi users would mean MiB, and others bytes.
        return Err(refuse(text, "has no unit; write it like 20G or 512M"));
    }
    let power = match unit.to_ascii_lowercase().as_bytes() {
        b"b" => Some(0),
        [prefix] | [prefix, b'b' | b'i'] | [prefix, b'i', b'b'] => {
            b"kmgtp".iter().position(|p| p == prefix).map(|at| at + 1)
        }
        _ => None,
    };
    power
        .and_then(|power| scaled(number, 1 << (10 * power)))
        .filter(|&bytes| i64::try_from(bytes).is_ok())
        .ok_or_else(|| {
            refuse(
                text,
                "is not a size between 0 and 8 EiB, such as 20G or 512M",
            )
        })
}

/// Reads `90` (seconds), `500ms`, `1h30m`, `2 hours`, or Slurm's `1:30:00` and `2-12`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    parse_millis(text).map(Duration::from_millis)
}

pub(crate) fn parse_millis(text: &str) -> Result<u64> {
    let lower = text.trim().to_ascii_lowercase();
    let why = "is not a duration of up to 100 years, such as 90, 500ms, 1h30m, 2 hours or 1:30:00";
    scaled(&lower, 1000)
        .or_else(|| slurm_time(&lower))
        .or_else(|| sum_of_time_parts(&lower))
        .filter(|&millis| millis <= limits::DURATION_MILLIS)
        .ok_or_else(|| refuse(text, why))
}

/// `M:S`, `H:M:S`, `D-H`, `D-H:M` or `D-H:M:S`.
fn slurm_time(text: &str) -> Option<u64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let parts: Vec<&str> = clock.split(':').collect();
    let units: &[u64] = match (text.contains('-'), parts.len()) {
        (false, 2) => &[60_000, 1000],
        (true, 1..=3) | (false, 3) => &[3_600_000, 60_000, 1000],
        _ => return None,
    };
    let mut millis = parts
        .iter()
        .zip(units)
        .map(|(part, &unit)| scaled(part, unit));
    millis.try_fold(scaled(days, 86_400_000)?, |sum, part| {
        sum.checked_add(part?)
    })
}

fn sum_of_time_parts(mut rest: &str) -> Option<u64> {
    let mut total = 0u64;
    loop {
        let (number, tail) = split_number(rest);
        let end = tail.find(|c: char| !c.is_ascii_alphabetic());
        let (unit, tail) = tail.split_at(end.unwrap_or(tail.len()));
        // Only the unit, as humantime refuses a fraction that does not come out even.
        let unit = humantime::parse_duration(&format!("1{unit}")).ok()?;
        let millis = u64::try_from(unit.as_millis()).ok().filter(|&it| it > 0)?;
        total = total.checked_add(scaled(number, millis)?)?;
        rest = tail
            .trim_start_matches([' ', ','])
            .trim_start_matches("and")
            .trim_start();
        if rest.is_empty() {
            return Some(total);
        }
    }
}

/// Writes a size for people, to one decimal: `21.3 GiB`.
pub fn format_size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() as usize / 10).min(SIZE_UNITS.len() - 1);
    let number = format!("{:.1}", bytes as f64 / (1u64 << (10 * power)) as f64);
    format!("{} {}", number.trim_end_matches(".0"), SIZE_UNITS[power])
}

/// Writes a duration for people, to its two largest units: `2h10m`.
pub fn format_duration(duration: Duration) -> String {
    let millis = u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
    let Some(at) = TIME_UNITS.iter().position(|&(_, unit)| millis >= unit) else {
        return "0s".to_owned();
    };
    let (name, unit) = TIME_UNITS[at];
    let rest = match TIME_UNITS.get(at + 1) {
        Some(&(name, small)) if small > 1 && millis % unit >= small => {
            format!("{}{name}", millis % unit / small)
        }
        _ => String::new(),
    };
    format!("{}{name}{rest}", millis / unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_size_is_a_power_of_1024() {
        for text in ["20G", "20GB", "20GiB", "20Gi", " 20 g ", "20480m"] {
            assert_eq!(parse_size(text), Ok(20 << 30), "{text}");
        }
        assert_eq!(parse_size("1.5g"), Ok(3 << 29));
        assert_eq!(parse_size("1,5G"), Ok(3 << 29));
        assert_eq!(parse_size("512 mb"), Ok(512 << 20));
        assert_eq!(parse_size("7B"), Ok(7));
    }

    #[test]
    fn bare_negative_and_overflowing_sizes_are_refused() {
        for text in [
            "", "20", "-1G", "NaN", "infG", "1e3M", "G", "1..2G", "1,024M", "99999P",
        ] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn durations_add_their_parts() {
        let cases = [
            ("90", 90_000),
            ("0.5", 500),
            ("500ms", 500),
            ("1h30m", 5_400_000),
            ("1 Hour, and 30 mins", 5_400_000),
            ("1,5 hours", 5_400_000),
            ("0.333h", 1_198_800),
            ("2 weeks", 1_209_600_000),
            ("90:00", 5_400_000),
            ("1:30:00", 5_400_000),
            ("1-12", 129_600_000),
            ("0-1:30", 5_400_000),
            ("1-00:00:01", 86_401_000),
        ];
        for (text, millis) in cases {
            assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)));
        }
        for text in [
            "",
            "-1",
            "1h30",
            "m",
            "5 naps",
            "1:",
            "1:2:3:4",
            "1us",
            "99999999d",
        ] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn figures_are_written_briefly() {
        assert_eq!(format_size(80 << 30), "80 GiB");
        assert_eq!(format_size(22_870_700_000), "21.3 GiB");
        assert_eq!(format_size(0), "0 B");
        assert_eq!(format_duration(Duration::from_secs(7805)), "2h10m");
        assert_eq!(format_duration(Duration::from_millis(5300)), "5s");
    }
}
