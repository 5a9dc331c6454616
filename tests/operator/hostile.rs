//! Text from users stays text wherever it is shown.

use crate::common::*;
use crate::metrics::assert_promtool_accepts;
use crate::*;

const HOSTILE: &str =
    "x\x1b[2J\x07\u{9b}1m\r\n\u{202e}\"} 1\\'; touch pwned; '$(touch pwned)`touch pwned`\\";
/// Short enough for a process's name.
const PROGRAM: &str = "p\x1b[2J\n\") \\";

#[track_caller]
fn assert_inert(text: &str) {
    let steers = |c: char| (c.is_control() && c != '\n') || c == '\u{202e}';
    assert!(!text.contains(steers), "{text:?}");
    assert!(
        !text
            .lines()
            .any(|line| line.starts_with("\\u{202e}") || line.starts_with("\") ")),
        "{text}"
    );
}

#[test_with::root()]
#[test_with::executable(promtool)]
#[test]
fn every_field_stays_text_in_every_output() {
    let pool = TestPool::editable("rtx-3090-x4");
    pool.write_config(format!("[queues.{}]\nquota = 1", json!(HOSTILE)));
    std::os::unix::fs::symlink("/bin/sh", pool.path(PROGRAM)).unwrap();
    let keys = ["note", "name", "app", "queue", "user"];
    let mut run = pool.gpudibs("run --devices 0");
    run.args(keys.iter().map(|key| format!("--{key}={HOSTILE}")));
    let _holder = run
        .arg(pool.path(PROGRAM))
        .args(["-c", "read line"])
        .start();
    let status = pool.wait_status("the grant", |status| status.leases().len() == 1);
    let squatter = pool.command(pool.path(PROGRAM)).start();
    load(&pool, 1, 50, &[(squatter.pid(), 5)]);
    let waiter = pool.job("-g 4");
    wait_said(&waiter, "waiting as lease");
    let drain = pool
        .gpudibs("drain 0 --reason")
        .arg(HOSTILE)
        .run()
        .succeeds();
    wait_said(&waiter, "the drain of 0");

    let events = json_lines(&pool.run("history --json").stdout);
    for key in keys {
        assert_eq!(
            [&status.leases()[0][key], &events[0][key]],
            [HOSTILE; 2],
            "{key}"
        );
    }
    assert_eq!(events[1]["note"], HOSTILE);
    assert_eq!(pool.status().devices()[1]["processes"][0]["name"], PROGRAM);

    for command in [
        "status",
        "status --all",
        "status --by-user",
        "history",
        "history --summary",
        "metrics",
    ] {
        let text = pool.run(command).succeeds().stdout;
        assert_has(&text, "u{1b}[2J");
        assert_inert(&text);
    }
    for command in [
        "status --json",
        "status --by-user --json",
        "history --json",
        "history --summary --json",
    ] {
        assert_inert(&pool.run(command).succeeds().stdout);
    }
    let refusal = pool.run("run -g 4 --no-wait true").exits(75);
    for said in [drain.stderr, waiter.stderr(), refusal.stderr] {
        assert_inert(&said);
    }
    assert_promtool_accepts(&pool);
}

#[test]
fn folded_names_and_notes_stay_text() {
    let pool = TestPool::new();
    let library = pool.open();
    let submit = |task| {
        let (mut request, label) = (gpudibs::Request::new(), format!("\x1b[2J\n\u{202e}.{task}"));
        request.set("name", &label).unwrap();
        request.set("note", &format!("{HOSTILE}{task}")).unwrap();
        library
            .submit(request.set("gpu-mem", "30G").unwrap())
            .unwrap()
    };
    let _leases: Vec<_> = (1..=20).map(submit).collect();
    for columns in ["", "60"] {
        let text = pool
            .gpudibs("--mine")
            .env("COLUMNS", columns)
            .run()
            .succeeds()
            .stdout;
        assert_has(&text, r"name: \u{1b}[2J\n\u{202e}.1-16;");
        assert!(
            !text.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}']),
            "{text:?}"
        );
    }
}

#[test]
fn exports_of_acquire_carry_it_unchanged_and_run_nothing() {
    let pool = TestPool::new();
    let script =
        r#"eval "$(gpudibs acquire --owner $$ --app "$1" --note "$1")"; printf %s "$GPUDIBS_APP""#;
    for shell in ["sh", "bash"] {
        let echoed = pool
            .command(shell)
            .args(["-c", script, shell, HOSTILE])
            .run();
        assert_eq!(echoed.succeeds().stdout, HOSTILE);
        assert!(!pool.path("pwned").exists());
    }
    let acquire = |format| {
        pool.gpudibs(&format!("acquire --for 1ms --format {format} --app"))
            .arg(HOSTILE)
            .run()
    };
    assert_eq!(acquire("env").exits(2).stdout, "");
    let document = acquire("json").succeeds().stdout;
    assert_inert(&document);
    assert_eq!(
        serde_json::from_str::<Value>(&document).unwrap()["env"]["GPUDIBS_APP"],
        HOSTILE
    );
}
