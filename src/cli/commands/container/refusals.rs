//! The options that would let a container use GPUs outside its lease.

use gpudibs::printable;

use super::arguments::{Arguments, Flag};
use crate::failure::{Failure, Result};

const OWN_GPUS: &str = "the lease chooses the GPUs; ask for them before --, with -g or --devices";
const RESTART: &str = "a restarted container would use its GPUs after the lease has ended";

pub fn check(arguments: &Arguments) -> Result<()> {
    for flag in &arguments.flags {
        if let Some(why) = objection(flag) {
            let typed = format!("--{} {}", flag.name, flag.text());
            let typed = printable(typed.trim_end());
            return Err(Failure::usage(format!("{typed}: {why}")));
        }
    }
    Ok(())
}

fn objection(flag: &Flag) -> Option<&'static str> {
    match &*flag.name {
        "restart" if flag.text() != "no" => Some(RESTART),
        "gpus" => Some(OWN_GPUS),
        _ => None,
    }
}
