//! One module for each command on jobs.

mod cancel;
mod clean;
mod list;
mod logs;
mod retry;
mod submit;
mod target;
mod update;
mod wait;

pub use self::cancel::cancel;
pub use self::clean::clean;
pub use self::list::list;
pub use self::logs::logs;
pub use self::retry::retry;
pub use self::submit::submit;
pub use self::update::update;
pub use self::wait::wait;
use super::job::Job;
use super::record::State;
use crate::ui::output::say;

/// Tells of a job that was skipped as soon as it was started.
fn say_if_skipped(job: &Job) {
    if let Some(reason) = job
        .progress
        .reason
        .as_ref()
        .filter(|_| job.state() == State::Skipped)
    {
        say(format_args!("job {} is skipped, as {reason}", job.dir.id));
    }
}
