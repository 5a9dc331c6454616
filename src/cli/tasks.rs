//! Sets of task numbers, and Slurm's way of writing them.

use gpudibs::printable;
use rangemap::RangeInclusiveSet;

pub type TaskSet = RangeInclusiveSet<u32>;

pub const MOST_TASKS: u64 = 1_000_000;

/// The value of `--array`.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub tasks: TaskSet,
    pub max_running: Option<u32>,
}

pub fn count(tasks: &TaskSet) -> u64 {
    let lengths = tasks.iter().map(|it| u64::from(it.end() - it.start()) + 1);
    lengths.sum()
}

pub fn each(tasks: &TaskSet) -> impl Iterator<Item = u32> {
    tasks.iter().cloned().flatten()
}

/// Reads `1-30%4`, where `%4` is how many may run at once.
pub fn parse_array(text: &str) -> Result<Array, String> {
    let (list, limit) = match text.split_once('%') {
        Some((list, limit)) => (list, Some(number(limit.trim_end_matches(']'))?)),
        None => (text, None),
    };
    Ok(Array {
        tasks: parse(list)?,
        // As in Slurm, %0 is no limit.
        max_running: limit.filter(|&limit| limit > 0),
    })
}

/// Reads `0,6,16-32` and `0-15:4`. A task that is named twice counts once.
pub fn parse(text: &str) -> Result<TaskSet, String> {
    let text = text.trim().trim_matches(['[', ']', '{', '}']);
    let text = text.replace("..", "-").replace('\u{2013}', "-");
    let text = text.replace(" -", "-").replace("- ", "-");
    let pieces = text.split([',', ';', ' ', '\t', '\r', '\n']);
    let (mut tasks, mut total) = (TaskSet::new(), 0);
    for piece in pieces.filter(|piece| !piece.is_empty()) {
        let (first, last, step) = range(piece)?;
        total += u64::from((last - first) / step) + 1;
        if total > MOST_TASKS {
            return Err(too_many());
        }
        match step {
            1 => tasks.insert(first..=last),
            _ => tasks.extend((first..=last).step_by(step as usize).map(|it| it..=it)),
        }
    }
    match tasks.is_empty() {
        true => Err("it names no task; give some, as in 1-30".to_owned()),
        false => Ok(tasks),
    }
}

pub fn too_many() -> String {
    "a job can have at most a million tasks; split it".to_owned()
}

fn range(piece: &str) -> Result<(u32, u32, u32), String> {
    let (span, step) = piece.split_once(':').unwrap_or((piece, "1"));
    let (first, last) = span.split_once('-').unwrap_or((span, span));
    let (first, last, step) = (number(first)?, number(last)?, number(step)?);
    if piece.contains(':') && !span.contains('-') {
        Err(format!(
            "a colon gives a step; for a range, write {first}-{step}"
        ))
    } else if first > last {
        Err(format!(
            "{first}-{last} runs backwards; write {last}-{first}"
        ))
    } else if step == 0 {
        Err("a step must be 1 or more".to_owned())
    } else {
        Ok((first, last, step))
    }
}

fn number(text: &str) -> Result<u32, String> {
    let text = text.trim();
    text.parse().map_err(|_| {
        let problem = match !text.is_empty() && text.bytes().all(|it| it.is_ascii_digit()) {
            true => "is too large; a job can have at most a million tasks",
            false => "is not a whole number; write such as 1-30, 1,3,7, 0-15:4 or 1-30%4",
        };
        format!("\"{}\" {problem}", printable(text))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(text: &str) -> (Vec<u32>, Option<u32>) {
        let array = parse_array(text).unwrap();
        (each(&array.tasks).collect(), array.max_running)
    }

    #[test]
    fn slurms_forms_and_their_near_spellings_are_read() {
        for text in [
            "1-3", "1,2,3", "3, 1-2,", "[1-3]", "{1..3}", "1 - 3", "1\n2\n3", "1-3,2%0",
        ] {
            assert_eq!(listed(text), (vec![1, 2, 3], None), "{text}");
        }
        assert_eq!(listed("0-15:4%2"), (vec![0, 4, 8, 12], Some(2)));
        assert_eq!(listed("[7-8]%1"), listed("[7-8%1]"));
        assert_eq!(listed("4294967295").0, [u32::MAX]);
        assert_eq!(count(&parse("1-1000000").unwrap()), MOST_TASKS);
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("", "no task"),
            ("5-1", "backwards"),
            ("1:30", "write 1-30"),
            ("1-9:0", "step"),
            ("-1", "whole number"),
            ("1-3%x", "whole number"),
            ("0-1000000", "a million"),
            ("1-4000000000:2", "a million"),
            ("1-99999999999", "a million"),
        ] {
            assert!(parse_array(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
