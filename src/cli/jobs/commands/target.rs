//! What a word means to the commands that take jobs and leases alike.

use crate::failure::Result;
use crate::jobs::store::{Selection, Store};

/// Follows "no lease ...".
pub const NO_SUCH_JOB: &str =
    "you have no such job either. `gpudibs jobs` and `gpudibs status` list them";

pub enum Target {
    /// A job or some of its tasks, which are not over.
    Job(Selection),
    /// The jobs of an app that are not over. The app may have other leases too.
    App(Vec<Selection>),
    /// Leases, if the pool has any by that word. It may also name a job that is over.
    Leases { ended_job: Option<Selection> },
}

impl Target {
    pub fn of(word: &str) -> Result<Self> {
        // Somebody with no home, such as a service, can still name a lease.
        let Ok(store) = Store::find() else {
            return Ok(Self::Leases { ended_job: None });
        };
        let ended_job = match store.try_select(word)? {
            Some(it) if !it.job.counts(&it.tasks).state().is_over() => return Ok(Self::Job(it)),
            other => other,
        };
        // An app's jobs count whole, since their next tasks take the place of those with leases.
        let (mut of_app, app) = (store.select_all(&[])?, ("app".to_owned(), word.to_owned()));
        of_app.retain(|it| it.job.spec.keys.contains(&app) && !it.job.state().is_over());
        Ok(match of_app.is_empty() {
            true => Self::Leases { ended_job },
            false => Self::App(of_app),
        })
    }
}
