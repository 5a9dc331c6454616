//! `gpudibs doctor`.

mod cuda;

use gpudibs::{Options, Severity, diagnose};
use serde::Serialize;

pub use self::cuda::probe;
use crate::failure::{Exit, Result};
use crate::ui::output::{print, print_json};
use crate::ui::screen::{Screen, Tone};
use crate::ui::table::Table;

/// One of the library's findings, or one of this command's own in the same shape.
#[derive(Serialize)]
struct Finding {
    check: &'static str,
    severity: Severity,
    message: String,
    remedy: Option<String>,
}

pub fn show(options: &Options, json: bool, with_cuda: bool) -> Result<Exit> {
    // First, as the driver is slowest when nothing has used it lately.
    let timings = with_cuda.then(|| cuda::timings(options)).flatten();
    let finding = |it: gpudibs::Finding| Finding {
        check: it.check,
        severity: it.severity,
        message: it.message,
        remedy: it.remedy,
    };
    let mut findings = Vec::from_iter(diagnose(options).into_iter().map(finding));
    findings.extend(timings);
    if with_cuda {
        findings.extend(cuda::check(options));
    }
    if json {
        print_json(&findings)?;
    } else {
        print(&table(&findings).render(Screen::of_stdout()))?;
    }
    let has_problem = findings.iter().any(|it| it.severity == Severity::Problem);
    Ok(Exit::Code(has_problem.into()))
}

fn table(findings: &[Finding]) -> Table {
    let mut table = Table::new(["CHECK", "RESULT", "FINDING"]);
    for finding in findings {
        let tone = match finding.severity {
            Severity::Ok => Tone::Good,
            Severity::Warning => Tone::Caution,
            _ => Tone::Bad,
        };
        let result = tone.of(finding.severity.as_str());
        table.row([finding.check.into(), result, (&finding.message).into()]);
        if let Some(remedy) = &finding.remedy {
            table.continue_row(Tone::Strong.of(format!("Remedy: {remedy}")));
        }
    }
    table
}
