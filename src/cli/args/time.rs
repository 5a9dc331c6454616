//! `history --since` and `submit --begin`: a span from now, a day or a date.

use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::fmt::strtime;
use jiff::{Timestamp, ZonedDateTime};

/// Commas and slashes are read as spaces and dashes first.
const DATES: [&str; 10] = [
    "%Y-%m-%d", "%Y.%m.%d", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y",
    "%B %d %Y", "%d-%b-%Y",
];
const TIMES: [&str; 4] = ["%H:%M:%S", "%H:%M", "%I:%M%p", "%I%p"];
const EXAMPLES: &str = "such as 12h, 7d, yesterday or 2026-03-07";

/// Which way from now a time of day, a weekday or a date without its year lies.
#[derive(Clone, Copy)]
enum Direction {
    Back = -1,
    Ahead = 1,
}

pub fn since(text: &str) -> Result<Duration, String> {
    look_back(text, &ZonedDateTime::now())
}

/// Unix seconds.
pub fn begin(text: &str) -> Result<u64, String> {
    look_ahead(text, &ZonedDateTime::now())
}

fn look_ahead(text: &str, now: &ZonedDateTime) -> Result<u64, String> {
    let text = text.trim();
    refuse_ambiguous(text)?;
    if let Ok(number) = text.parse::<u64>() {
        return Err(format!(
            "it is ambiguous; write a time such as 8:00, or {number}s for seconds"
        ));
    }
    if let Some(moment) = moment(text, now, Direction::Ahead)? {
        return Ok(moment.as_second().try_into().unwrap_or(0));
    }
    let lower = text.to_lowercase();
    let span = lower.trim_start_matches("now").trim_start_matches("in ");
    let seconds = now.timestamp().as_second().unsigned_abs();
    match span.trim_start_matches([' ', '+']) {
        "" if lower == "now" => Ok(seconds),
        // Rounded up, as `now` has lost its fraction of a second.
        span => length(span)
            .map(|span| seconds + span.as_secs() + 1)
            .ok_or_else(|| {
                "it is not a time, a day or a duration, such as 22:00, tomorrow 8am or 2h"
                    .to_owned()
            }),
    }
}

/// Here 1:30 is a time of day and 12-25 half a date, so neither is Slurm's form of a span.
fn length(span: &str) -> Option<Duration> {
    gpudibs::parse_duration(span)
        .ok()
        .filter(|_| !span.contains([':', '-']))
}

fn look_back(text: &str, now: &ZonedDateTime) -> Result<Duration, String> {
    let text = text.trim();
    refuse_ambiguous(text)?;
    let Some(start) = moment(text, now, Direction::Back)? else {
        let lower = match text.to_lowercase().strip_prefix("last ") {
            Some(span) if span.starts_with(char::is_numeric) => span.to_owned(),
            Some(unit) => format!("1 {unit}"),
            None => text.to_lowercase(),
        };
        let span = length(lower.trim_end_matches("ago"));
        return span.ok_or_else(|| format!("it is not a duration, a day or a date, {EXAMPLES}"));
    };
    let seconds = now.timestamp().as_second() - start.as_second();
    let seconds = u64::try_from(seconds).map_err(|_| "it is in the future")?;
    Ok(Duration::from_secs(seconds))
}

fn refuse_ambiguous(text: &str) -> Result<(), String> {
    let parts = text
        .split_once('M')
        .filter(|(_, rest)| !rest.starts_with(char::is_alphabetic));
    let count = parts.map(|(count, _)| count.trim_end());
    if let Some(count) = count.filter(|count| count.parse::<f64>().is_ok()) {
        return Err(format!(
            "it is ambiguous; write {count}min for minutes or {count}month for months"
        ));
    }
    let other = match text.parse::<u64>() {
        Ok(1970..=2100) => format!("{text}-01-01 for the year"),
        Ok(19_700_101..=21_001_231) => format!("the date with dashes, {EXAMPLES}"),
        Ok(1_000_000_000..) => format!("@{text} for a Unix time"),
        _ => return Ok(()),
    };
    Err(format!(
        "it is ambiguous; write {text}s for seconds, or {other}"
    ))
}

/// None if the text names no moment. Without a zone it is local time.
fn moment(
    text: &str,
    now: &ZonedDateTime,
    direction: Direction,
) -> Result<Option<Timestamp>, String> {
    if let Some(seconds) = text.strip_prefix('@') {
        return Ok(seconds
            .parse()
            .ok()
            .and_then(|it| Timestamp::from_second(it).ok()));
    }
    let zoned = text
        .replace(" UTC", "Z")
        .replace(" +", "+")
        .replace(" -", "-");
    if let Ok(exact) = zoned.parse() {
        return Ok(Some(exact));
    }
    let text = text.to_lowercase().replace(',', " ").replace('/', "-");
    let text = text.replace(" am", "am").replace(" pm", "pm");
    let text = text.replace("midnight", "0:00").replace("noon", "12:00");
    let mut words: Vec<&str> = match text.split_once('t') {
        Some((day, time)) if day.parse::<Date>().is_ok() => vec![day, time],
        _ => text.split_whitespace().collect(),
    };
    let time = words.last().and_then(|word| {
        TIMES
            .iter()
            .find_map(|format| Time::strptime(format, word).ok())
    });
    words.truncate(words.len() - usize::from(time.is_some()));
    let day = match (&*words.join(" "), time, direction) {
        ("", Some(time), Direction::Back) if time > now.time() => now.date().yesterday().ok(),
        ("", Some(time), Direction::Ahead) if time < now.time() => now.date().tomorrow().ok(),
        ("", Some(_), _) => Some(now.date()),
        (day, ..) => date(day, now.date(), direction)?,
    };
    let start = day.map(|day| day.to_datetime(time.unwrap_or_default()));
    Ok(start.and_then(|start| now.time_zone().to_timestamp(start).ok()))
}

/// A weekday, or a date without its year, is the nearest such day in that direction.
fn date(text: &str, today: Date, direction: Direction) -> Result<Option<Date>, String> {
    let is_that_way = |day: &Date| day.cmp(&today) as i32 != -(direction as i32);
    let name = text.trim_start_matches(match direction {
        Direction::Back => "last ",
        Direction::Ahead => "next ",
    });
    let weekday = ["%A", "%a"].map(|format| strtime::parse(format, name).ok()?.weekday());
    if let Some(weekday) = weekday.into_iter().flatten().next() {
        let is_today = today.weekday() == weekday && name == text;
        return Ok(is_today
            .then_some(today)
            .or(today.nth_weekday(direction as i32, weekday).ok()));
    }
    let readings = |text: &str| {
        let days = DATES
            .iter()
            .filter_map(|format| Date::strptime(format, text).ok());
        days.filter(|day| day.year() >= 1970).collect::<Vec<_>>()
    };
    Ok(match (text, &readings(text)[..]) {
        ("today", _) => Some(today),
        ("tomorrow", _) => today.tomorrow().ok(),
        ("yesterday", _) => today.yesterday().ok(),
        (_, [one, other]) if one != other => {
            return Err(format!("it is ambiguous; write {one} or {other}"));
        }
        (_, [day, ..]) => Some(*day),
        _ => {
            let in_year = |year| readings(&format!("{text} {year}"));
            let days = [today.year(), today.year() + direction as i16]
                .into_iter()
                .flat_map(in_year);
            let month = Date::strptime("%Y-%m-%d", format!("{text}-01")).ok();
            days.chain(month.filter(|day| day.year() >= 1970))
                .find(is_that_way)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A Saturday, two hours east of UTC.
    fn hours(text: &str) -> Result<u64, String> {
        let now = "2026-03-07T12:00:00+02:00[+02:00]".parse().unwrap();
        look_back(text, &now).map(|span| span.as_secs() / 3600)
    }

    #[test]
    fn spans_days_and_dates_count_back_from_now() {
        let cases: [(u64, &[&str]); 7] = [
            (
                2,
                &[
                    "2h",
                    "7200",
                    "2 hours ago",
                    "10:00",
                    "10am",
                    "10 am",
                    "last 2 hours",
                    "2026-03-07 08:00 UTC",
                    "2026-03-07 10:00:00 +0200",
                    "2026-03-07T08:00:00Z",
                ],
            ),
            (
                12,
                &["today", "Saturday", "2026-03-07", "Mar 7", "@1772834400"],
            ),
            (
                22,
                &[
                    "14:00",
                    "yesterday 14:00",
                    "Mar 06 14:00:00",
                    "2026-03-06T14:00",
                ],
            ),
            (
                36,
                &[
                    "Yesterday",
                    "fri",
                    "2026/3/6",
                    "6.3.2026",
                    "6 March 2026",
                    "March 6, 2026",
                ],
            ),
            (156, &["2026-03", "last sunday"]),
            (168, &["last week", "7 days", "1w"]),
            (1740, &["Dec 25", "25/12/2025", "12/25/2025", "25-Dec-2025"]),
        ];
        for (expected, texts) in cases {
            for text in texts {
                assert_eq!(hours(text), Ok(expected), "{text}");
            }
        }
    }

    #[test]
    fn a_beginning_is_the_next_such_time() {
        let now: ZonedDateTime = "2026-03-07T12:00:00+02:00[+02:00]".parse().unwrap();
        let hours = |text| {
            look_ahead(text, &now).map(|at| (at as i64 - now.timestamp().as_second()) / 3600)
        };
        let cases: [(i64, &[&str]); 6] = [
            (0, &["now", "NOW", "noon"]),
            (
                2,
                &[
                    "2h",
                    "+2h",
                    "now+2hours",
                    "in 2 hours",
                    "14:00",
                    "2pm",
                    "2026-03-07T14:00:00",
                ],
            ),
            (12, &["tomorrow", "midnight", "Sunday", "8 March"]),
            (20, &["8:00", "Tomorrow 8am", "2026-03-08 08:00"]),
            (156, &["next saturday"]),
            (7188, &["Jan 1"]),
        ];
        for (expected, texts) in cases {
            for text in texts {
                assert_eq!(hours(text), Ok(expected), "{text}");
            }
        }
        for text in ["", "8", "soon", "25:00", "1M", "01/02/2027", "2h ago"] {
            assert!(hours(text).is_err(), "{text}");
        }
    }

    #[test]
    fn what_has_two_readings_or_none_is_refused() {
        for text in [
            "1M",
            "1M ago",
            "1M2d",
            "2026",
            "20260301",
            "1772834400",
            "01/02/2026",
        ] {
            assert!(hours(text).unwrap_err().contains("ambiguous"), "{text}");
        }
        for text in [
            "",
            "12-25",
            "25:00",
            "2026-02-30",
            "2027-01-01",
            "soon",
            "1/2/26",
        ] {
            assert!(hours(text).is_err(), "{text}");
        }
    }
}
