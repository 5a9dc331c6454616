//! The engine of `make replay`. Its argument is the text of a config. It reads a job a line, as submit
//! time, user, GPUs, duration and perhaps time limit, and prints each start. Times are milliseconds.

use std::error::Error;
use std::process::ExitCode;

use gpudibs::replay::{Job, replay};

fn job(line: &str) -> Result<Job, Box<dyn Error>> {
    let numbers: Vec<u64> = line.split(' ').map(str::parse).collect::<Result<_, _>>()?;
    let [submit, user, gpus, duration, ref limit @ ..] = numbers[..] else {
        return Err("a job needs four numbers".into());
    };
    Ok(Job {
        submit,
        user: user.try_into()?,
        gpus: gpus.try_into()?,
        duration,
        time_limit: limit.first().copied(),
    })
}

fn run() -> Result<(), Box<dyn Error>> {
    let input = std::io::read_to_string(std::io::stdin())?;
    let jobs: Vec<Job> = input.lines().map(job).collect::<Result<_, _>>()?;
    for start in replay(&jobs, &std::env::args().nth(1).unwrap_or_default())? {
        println!("{start}");
    }
    Ok(())
}

fn main() -> ExitCode {
    let failure = run().map_err(|error| eprintln!("{error}"));
    failure.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
