//! `gpudibs history`.

use std::time::Duration;

use clap::ArgMatches;
use gpudibs::{
    DeviceStatus, Event, EventKind, GpuHours, HistoryReader, Options, Pool, StopCause,
    format_duration,
};

use crate::commands::status::index_list;
use crate::failure::{Exit, Result};
use crate::sys::locale::local_time;
use crate::ui::output::{json_line, print, print_all, print_json};
use crate::ui::screen::{Screen, Text, Tone};
use crate::ui::table::{NOTHING, Table, or_nothing};

pub fn show(options: &Options, matches: &ArgMatches, json: bool) -> Result<Exit> {
    let pool = Pool::open_with(options)?;
    let history = pool.read_history(matches.get_one("since").copied())?;
    let screen = Screen::of_stdout();
    match (matches.get_flag("summary"), json) {
        (true, true) => {
            let summary = history.summarize(drop)?;
            print_json(&serde_json::json!({"users": summary.users, "queues": summary.queues}))
        }
        (true, false) => {
            let summary = history.summarize(drop)?;
            let tables = [
                totals("USER", &summary.users),
                totals("QUEUE", &summary.queues),
            ];
            print(&tables.map(|table| table.render(screen)).join("\n"))
        }
        (false, true) => print_all(history.events().map(|event| json_line(&event?))),
        (false, false) if history.events().next().is_none() => print("No events.\n"),
        (false, false) => {
            let devices = pool.snapshot().map(|it| it.devices).unwrap_or_default();
            list(&history, &devices, screen)
        }
    }?;
    Ok(Exit::SUCCESS)
}

fn totals(heading: &str, totals: &[GpuHours]) -> Table {
    let headings = [heading, "GPU-HOURS", "LEASES", "CRASHES", "EVICTIONS"];
    let mut table = Table::new(headings).clipping(&["USER", "QUEUE"]);
    for total in totals {
        table.row([
            total.name.clone(),
            format!("{:9.2}", total.gpu_hours),
            format!("{:6}", total.leases),
            format!("{:7}", total.crashes),
            format!("{:9}", total.evictions),
        ]);
    }
    table
}

/// Reads the events twice: for the widths of the columns, and then to print them.
fn list(history: &HistoryReader, devices: &[DeviceStatus], screen: Screen) -> Result<()> {
    let headings = ["TIME", "EVENT", "LEASE", "USER", "GPUS", "DETAIL"];
    let mut table = Table::new(headings).clipping(&["USER", "GPUS"]);
    for event in history.events() {
        table.make_room_for(&cells(&event?, devices));
    }
    print(&table.render(screen))?;
    let render = table.row_renderer(screen);
    print_all(
        history
            .events()
            .map(|event| Ok(render(&cells(&event?, devices)))),
    )
}

fn cells(event: &Event, devices: &[DeviceStatus]) -> [Text; 6] {
    let tone = match event.kind {
        EventKind::Release if event.signal.is_some() || event.exit_code > Some(0) => Tone::Bad,
        EventKind::Grant | EventKind::Release => Tone::Plain,
        EventKind::Crash | EventKind::Force => Tone::Bad,
        _ => Tone::Caution,
    };
    [
        or_nothing(local_time(event.time)).into(),
        tone.of(event.kind.as_str()),
        or_nothing(event.lease).into(),
        (&event.user).into(),
        gpus(&event.devices, devices).into(),
        detail(event).into(),
    ]
}

/// Names GPUs by their current indices, or by UUID prefixes if any is a MIG instance or is gone.
fn gpus(uuids: &[String], devices: &[DeviceStatus]) -> String {
    let index_of = |uuid: &String| {
        let mut whole = devices.iter().filter(|it| it.mig.is_none());
        whole.find(|it| it.uuid == *uuid)?.index
    };
    match uuids.iter().map(index_of).collect::<Option<Vec<u32>>>() {
        _ if uuids.is_empty() => NOTHING.to_owned(),
        Some(indices) => index_list(indices),
        None => {
            let starts = uuids.iter().map(|uuid| uuid.chars().take(12).collect());
            starts.collect::<Vec<String>>().join(",")
        }
    }
}

fn detail(event: &Event) -> String {
    let held = |millis| format!("held {}", format_duration(Duration::from_millis(millis)));
    let parts = [
        event.name.clone(),
        event.program.clone(),
        (event.attempt > 1).then(|| format!("attempt {}", event.attempt)),
        event.held_ms.map(held),
        event.partial.then(|| "the lease goes on".to_owned()),
        event.exit_code.map(|code| format!("exit {code}")),
        event
            .signal
            .map(|signal| format!("killed by signal {signal}")),
        event.cause.map(|cause| match cause {
            StopCause::Idle => "left idle past its idle-timeout".to_owned(),
            _ => cause.as_str().to_owned(),
        }),
        event.preemptor.map(|lease| format!("for {lease}")),
        event.by.as_ref().map(|user| format!("by {user}")),
        // The event that ends a lease omits the note, which the grant's line has shown.
        event.note.clone().filter(|_| event.held_ms.is_none()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
