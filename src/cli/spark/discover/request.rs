//! What the discovery script asks the pool for.

use std::time::Duration;

use clap::ArgMatches;
use gpudibs::{ErrorKind, KEYS, Lease, Options, Pool, Request, format_duration, parse_duration};

use super::launch::{Conf, Launch};
use crate::args;
use crate::failure::{Failure, Result};
use crate::spark::{GPU, note};
use crate::supervisor::Process;
use crate::ui::output::{say, warn};

const PREFIX: &str = "spark.gpudibs.";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

const MASKED_WORKER: &str = "this Worker has CUDA_VISIBLE_DEVICES set, so the tasks of \
    TorchDistributor would ignore their addresses and all take its first GPU; start it without \
    the mask, and limit it with spark.gpudibs.devices";

pub struct DiscoveryRequest {
    pub options: Options,
    /// How the lease's note begins.
    pub label: String,
    pub is_worker: bool,
    request: Request,
    /// The lease's name, for a Worker that was given none.
    default_name: Option<String>,
    timeout: Duration,
    quiet: bool,
}

impl DiscoveryRequest {
    pub fn new(jvm: &Process, matches: &ArgMatches) -> Result<Self> {
        let launch = Launch::of(jvm.pid);
        let conf = launch.conf()?;
        let is_worker = launch.is_worker();
        let mut settings = settings(&conf, matches);
        settle_amount(&mut settings, &conf, is_worker)?;
        if settings.contains_key("requeue") {
            return Err(Failure::usage(format!(
                "{PREFIX}requeue: Spark cannot change its GPUs while it runs; remove the setting, \
                 and have a supervisor start it again"
            )));
        }

        let (label, default_name) = if is_worker {
            let web_ui = launch.web_ui(&conf)?;
            (web_ui.label(), Some(launch.worker_name(&web_ui)))
        } else {
            (format!("spark driver {}@{}", jvm.pid, jvm.start), None)
        };
        let is_named = settings.contains_key("name");
        if !is_worker && !is_named {
            // Drivers read the same file as the Workers that the window is meant for.
            settings.remove("restart-window");
        }
        let note = note::compose(&label, settings.get("note").map(String::as_str));
        settings.insert("note".to_owned(), note);

        let mut this = Self {
            options: Options::new(),
            label,
            is_worker,
            request: Request::new(),
            default_name: default_name.filter(|_| !is_named),
            timeout: DEFAULT_TIMEOUT,
            quiet: matches.get_flag("quiet"),
        };
        if is_worker && launch.env.contains_key("CUDA_VISIBLE_DEVICES") && !this.quiet {
            warn(&[MASKED_WORKER.to_owned()]);
        }
        this.options.set("keep-driver", "false")?;
        this.options.set("owner", &jvm.pid.to_string())?;
        // A lease with a command is released only by force, which protects the GPUs that Spark offers.
        let command = format!("spark-{}", component(is_worker));
        this.options.set("command", &command)?;
        for (key, value) in &settings {
            let set = this.set(key, value);
            set.map_err(|error| Failure::usage(format!("{PREFIX}{key}: {error}")))?;
        }
        this.timeout = args::timeout(matches).unwrap_or(this.timeout);
        Ok(this)
    }

    fn set(&mut self, key: &str, value: &str) -> gpudibs::Result<()> {
        match key {
            "timeout" => parse_duration(value).map(|timeout| self.timeout = timeout),
            "dir" | "simulate" | "lock-timeout" => self.options.set(key, value).map(drop),
            _ if KEYS.iter().any(|it| it.name == key && it.repeatable) => value
                .split_whitespace()
                .try_for_each(|one| self.request.set(key, one).map(drop)),
            _ => self.request.set(key, value).map(drop),
        }
    }

    /// Workers that share a work directory and a configured port number their default names.
    pub fn submit(&self, pool: &Pool) -> Result<Lease> {
        let Some(name) = &self.default_name else {
            return Ok(self.acquire(pool, &self.request)?);
        };
        let mut request = self.request.clone();
        request.set("name", name)?;
        let mut number = 1;
        loop {
            match self.acquire(pool, &request) {
                Err(error) if error.kind() == ErrorKind::InUse => number += 1,
                outcome => return Ok(outcome?),
            }
            request.set("name", &format!("{name}#{number}"))?;
        }
    }

    fn acquire(&self, pool: &Pool, request: &Request) -> gpudibs::Result<Lease> {
        match pool.acquire(request, Some(Duration::ZERO)) {
            Err(busy) if busy.kind() == ErrorKind::Busy && !self.timeout.is_zero() => {
                if !self.quiet {
                    let timeout = format_duration(self.timeout);
                    say(format_args!("waiting up to {timeout}: {busy}"));
                }
                pool.acquire(request, Some(self.timeout))
            }
            outcome => outcome,
        }
    }
}

/// The `spark.gpudibs.` settings, overridden by our own flags.
fn settings(conf: &Conf, matches: &ArgMatches) -> Conf {
    let ours = |(key, value): (&String, &String)| {
        Some((key.strip_prefix(PREFIX)?.to_owned(), value.clone()))
    };
    let mut settings: Conf = conf.iter().filter_map(ours).collect();
    let keys = KEYS
        .iter()
        .map(|key| (key.name, args::key_values(matches, key)));
    let options = ["dir", "simulate"].map(|name| (name, args::values(matches, name)));
    let typed = keys.chain(options).filter(|(_, values)| !values.is_empty());
    settings.extend(typed.map(|(name, values)| (name.to_owned(), values.join(" "))));
    settings
}

fn component(is_worker: bool) -> &'static str {
    if is_worker { "worker" } else { "driver" }
}

fn settle_amount(settings: &mut Conf, conf: &Conf, is_worker: bool) -> Result<()> {
    let master = conf.get("spark.master").filter(|_| !is_worker);
    if master.is_some_and(|url| url.starts_with("local-cluster")) {
        return Err(Failure::usage(
            "a script cannot tell the Workers of a local-cluster apart; use the discovery plugin",
        ));
    }
    let key = format!("spark.{}.resource.{GPU}.amount", component(is_worker));
    match (conf.get(&key), settings.get("gpus")) {
        (Some(amount), Some(gpus)) if amount != gpus => Err(Failure::usage(format!(
            "gpus is {gpus} but {key} is {amount}; set only the amount"
        ))),
        (Some(amount), _) => {
            settings.insert("gpus".to_owned(), amount.clone());
            Ok(())
        }
        (None, Some(_)) => Ok(()),
        (None, None) => Err(Failure::usage(format!(
            "{key} is neither on the JVM's command line nor in its properties file\n\
             Set it there, or give Spark a script that runs `gpudibs spark discover --gpus N`."
        ))),
    }
}
