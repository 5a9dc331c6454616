//! `gpudibs drain` and `undrain`.

use clap::ArgMatches;
use gpudibs::{Options, Pool, printable};

use crate::commands::status::index_list;
use crate::failure::{Exit, Result};
use crate::ui::output::say;

pub fn drain(options: &Options, matches: &ArgMatches) -> Result<Exit> {
    let pool = Pool::open_with(options)?;
    let reason = matches.get_one::<String>("reason");
    pool.drain(&devices(matches), reason.map(String::as_str))?;
    say_what_is_drained(&pool)
}

pub fn undrain(options: &Options, matches: &ArgMatches) -> Result<Exit> {
    let pool = Pool::open_with(options)?;
    pool.undrain(&devices(matches))?;
    say_what_is_drained(&pool)
}

/// One list, so that a mistake anywhere in it changes nothing.
fn devices(matches: &ArgMatches) -> String {
    crate::args::values(matches, "device").join(" ")
}

/// The change has been made, so the command succeeds even if the status cannot be read.
fn say_what_is_drained(pool: &Pool) -> Result<Exit> {
    let Ok(snapshot) = pool.snapshot() else {
        return Ok(Exit::SUCCESS);
    };
    let drained = || snapshot.devices.iter().filter(|it| it.drained);
    let whole = drained().filter(|it| it.mig.is_none());
    let whole: Vec<u32> = whole.filter_map(|it| it.index).collect();
    let others = drained().filter(|it| it.index.is_none_or(|index| !whole.contains(&index)));
    let mut names: Vec<_> = others.map(|it| printable(&it.uuid).into_owned()).collect();
    if !whole.is_empty() {
        names.insert(0, format!("GPU {}", index_list(whole)));
    }
    if names.is_empty() {
        say("nothing is drained now");
    } else {
        say(format_args!("drained now: {}", names.join(", ")));
    }
    for lease in &snapshot.leases {
        if drained().any(|device| device.leases.contains(&lease.id)) {
            let (id, user) = (lease.id, printable(&lease.user));
            say(format_args!(
                "lease {id} of {user} stays on a drained device until it ends"
            ));
        }
    }
    Ok(Exit::SUCCESS)
}
