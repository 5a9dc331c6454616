//! The status of a host with many leases: folded rows, `--mine` and `--by-user`.

use std::time::{SystemTime, UNIX_EPOCH};

use gpudibs::{Lease, Pool, Request};
use unicode_width::UnicodeWidthStr;

use crate::common::*;
use crate::*;

/// `keys` are written `key=value key=value`.
fn submit(library: &Pool, keys: &str) -> Lease {
    let mut request = Request::new();
    for (key, value) in keys.split(' ').filter_map(|pair| pair.split_once('=')) {
        request.set(key, value).unwrap();
    }
    library.submit(&request).unwrap()
}

/// 22 holders that fill the host, and 26 waiters of whom two users alternate.
fn busy_host() -> (TestPool, Vec<Lease>) {
    let pool = TestPool::new();
    pool.write_config("order = 'fifo'");
    let library = pool.open();
    let mut keys = vec!["user=vision gpus=2".to_owned(), "user=speech".to_owned()];
    keys.extend((1..=8).map(|_| "user=nlp gpu-mem=18G".to_owned()));
    keys.extend((1..=15).map(|task| format!("name=sweep.{task} gpu-mem=18G")));
    keys.extend((1..=22).map(|at| ["user=search", "user=nlp gpu-mem=18G"][at % 2].to_owned()));
    keys.push("gpus=4".to_owned());
    let leases = keys.iter().map(|keys| submit(&library, keys)).collect();
    (pool, leases)
}

fn shown_in(pool: &TestPool, columns: usize, arguments: &str) -> String {
    let mut status = pool.gpudibs(arguments);
    status.env("COLUMNS", columns.to_string());
    status.run().succeeds().stdout
}

/// Without the obstacles, which give ages that change from one look to the next.
fn json_of(pool: &TestPool, arguments: &str) -> Value {
    let mut json: Value = serde_json::from_str(&pool.run(arguments).succeeds().stdout).unwrap();
    for lease in json["leases"].as_array_mut().unwrap() {
        lease["obstacles"].take();
    }
    json
}

/// The leases whose ids start a line, by their index.
fn rows(text: &str, leases: &[Lease]) -> Vec<usize> {
    let index_of = |word: &str| leases.iter().position(|it| it.id().to_string() == word);
    let first_words = text.lines().filter_map(|line| line.split(' ').next());
    first_words.filter_map(index_of).collect()
}

#[test_with::root()]
#[test]
fn forty_eight_leases_fold_into_a_screen_with_their_true_places() {
    let (pool, leases) = busy_host();
    let text = printed(&pool, "");
    assert_eq!(rows(&text, &leases), [0, 1, 2, 10, 22, 25, 26, 47]);
    for (at, row) in [
        (2, "+7 held 3-4 nlp"),
        (10, "+11 held 5-7 root"),
        (22, "+2 waiting #1-3 wants 1 root"),
        (25, "+10 waiting #4,6,8,… wants 1 nlp"),
        (26, "+10 waiting #5,7,9,… wants 1 search"),
        (47, "waiting #26 wants 4 root"),
    ] {
        assert_has(&text, &format!("\n{} {row} ", leases[at].id()));
    }
    for part in [
        "root (sweep.5-8) ",
        ", 4 x 18 GiB\n",
        "\nname: sweep.1-12; booked: gpu-mem 18 GiB\n",
        "\nname: sweep.13-15\n",
        "\nplaces: #5,7,9,11,13,15,17,19,21,23,25\n",
        "\n4 GPUs requested, 0 free; waiting for the same\n",
        "+N stands for",
    ] {
        assert_has(&text, part);
    }
    let fitted = shown_in(&pool, 80, "");
    assert!(fitted.lines().count() <= 40, "{fitted}");

    let all = printed(&pool, "--all");
    assert_eq!(rows(&all, &leases), Vec::from_iter(0..48));
    assert!(!all.contains(" +") && !all.contains("the same"), "{all}");
}

#[test_with::root()]
#[test]
fn every_view_fits_a_narrow_window_with_whole_ids() {
    let (pool, leases) = busy_host();
    for (arguments, narrowest) in [("", 58), ("--all", 58), ("--mine", 58), ("--by-user", 30)] {
        let whole = rows(&printed(&pool, arguments), &leases);
        for columns in [80, narrowest, 1] {
            let text = shown_in(&pool, columns, arguments);
            let widest = text.lines().map(|line| line.width()).max().unwrap();
            assert!(widest <= columns.max(narrowest), "{text}");
            assert_eq!(rows(&text, &leases), whole);
        }
    }
}

#[test_with::root()]
#[test]
fn watch_in_24_rows_still_reaches_the_callers_last_request() {
    let (pool, leases) = busy_host();
    let mut terminal = Terminal::start(&pool, &["env", "TERM=xterm", "gpudibs", "--watch"]);
    terminal.resize(80, 24);
    wait_until("a frame without the table of leases", || {
        let frame = terminal.expect("\x1b[J");
        !frame.contains("LEASE") && frame.contains(&leases[47].id().to_string())
    });
}

#[test]
fn leases_that_differ_in_what_a_row_says_are_not_folded() {
    let pool = TestPool::new();
    let library = pool.open();
    let keys = [
        "gpu-mem=1G",
        "gpu-mem=2G",
        "gpu-mem=1G gpus=2",
        "gpu-mem=1G priority=-1",
        "gpu-mem=1G time-limit=1h",
        "gpu-mem=1G cpus=0.1",
        "gpu-mem=1G name=a",
        "gpu-mem=1G note=a",
        "gpus=8",
        "gpus=7",
        "devices=0",
        "devices=1",
    ];
    let mut leases = Vec::from(keys.map(|keys| submit(&library, keys)));
    assert_eq!(pool.status().leases_in("waiting").len(), 4);
    assert_eq!(rows(&printed(&pool, ""), &leases).len(), keys.len());
    assert!(!printed(&pool, "").contains("+N"));

    drop(leases.split_off(8));
    leases.extend(["note=b", "note=c"].map(|note| submit(&library, &format!("gpu-mem=1G {note}"))));
    let text = printed(&pool, "");
    assert_eq!(rows(&text, &leases), Vec::from_iter(0..8));
    assert_has(&text, "\nnote: a, b, c; ");
}

#[test]
fn outer_lease_keeps_its_row_above_its_folded_inner_ones() {
    let pool = TestPool::new();
    let library = pool.open();
    let mut leases = Vec::from([""; 5].map(|keys| submit(&library, keys)));
    let within = format!("within={} gpu-mem=1G", leases[1].id());
    leases.extend([&within; 3].map(|keys| submit(&library, keys)));
    assert_eq!(rows(&printed(&pool, ""), &leases), [0, 1, 5]);
}

#[test]
fn folded_tasks_of_an_array_can_be_pasted_into_cancel() {
    let pool = TestPool::new();
    let run = |line: &str| {
        let mut command = pool.gpudibs(line);
        command.env("XDG_STATE_HOME", pool.path("home"));
        command.run().succeeds()
    };
    run("submit --name sweep --array 1-11 -- sleep 60");
    pool.wait_status("the tasks", |status| status.leases().len() == 11);
    let text = printed(&pool, "");
    run("cancel sweep.9-11");
    run("cancel 1.1-8");
    pool.wait_empty();
    assert_has(&text, "\nname: sweep.1-8; note: job 1.1-8\n");
    assert_has(&text, "\nname: sweep.9-11; note: job 1.9-11\n");
}

#[test_with::root()]
#[test]
fn mine_has_only_the_callers_leases_and_gpus() {
    let (pool, leases) = busy_host();
    let text = printed(&pool, "--mine");
    assert_eq!(rows(&text, &leases), [10, 22, 47]);
    assert_has(&text, "26 waiting; your next is #1.");
    assert_has(&text, " waiting #26 ");
    assert!(
        text.contains("\n5 shared") && !text.contains("\n4 shared"),
        "{text}"
    );

    let own = Vec::from_iter((10..25).chain([47]));
    assert_eq!(rows(&printed(&pool, "status --mine --all"), &leases), own);
    let mut expected = json_of(&pool, "--json");
    let all = expected["leases"].as_array_mut().unwrap();
    all.retain(|lease| lease["user"] == "root");
    assert_eq!(json_of(&pool, "--mine --json"), expected);
}

#[test_with::root()]
#[test]
fn user_with_nothing_is_told_so() {
    let pool = TestPool::new();
    let _other = pool.holder("--user vision");
    for arguments in ["--mine", "--mine --all", "--mine --by-user"] {
        let text = printed(&pool, arguments);
        let sentence = "waiting.\nYou (root) have no leases and no requests in the queue.\n";
        assert!(text.ends_with(sentence), "{text}");
    }
    let json = json_of(&pool, "--mine --by-user --json");
    assert_eq!([&json["leases"], &json["users"]], [&json!([]); 2]);
}

/// A line of history: `user` held one GPU for `hours`, until `days_ago`.
fn past_lease(template: &Value, user: &str, hours: u64, days_ago: u64) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let mut line = template.clone();
    line["time"] = (now.as_secs() - days_ago * 86400).into();
    line["held_ms"] = (hours * 3_600_000).into();
    line["user"] = user.into();
    format!("{line}\n")
}

#[test_with::root()]
#[test]
fn by_user_adds_up_gpus_requests_and_the_hours_of_seven_days() {
    let (pool, _leases) = busy_host();
    let other = TestPool::new();
    other.run("run --user search true").succeeds();
    let recorded = std::fs::read_to_string(other.dir().join("history.jsonl")).unwrap();
    let template = json_lines(&recorded).remove(1);
    let mut past = past_lease(&template, "search", 100, 8) + &past_lease(&template, "search", 3, 6);
    past.extend((1..=7).map(|hours| past_lease(&template, &format!("gone{hours}"), hours, 1)));
    pool.write("state/history.jsonl", past);

    let text = printed(&pool, "--by-user");
    assert_has(
        &text,
        "USER GPUS LEASES WAITING NEXT GPU-HOURS IN 7 DAYS\nroot 2.71 12 4 #1 0.",
    );
    assert_has(&text, "\nvision 2 1 0 - 0.");
    assert_has(&text, "\nsearch 0 0 11 #5 3.00\ngone7 0 0 0 - 7.00\n");
    assert!(text.ends_with("gone3 0 0 0 - 3.00\n2 more with only GPU-hours, which --all lists\n"));
    assert!(printed(&pool, "--by-user --all").ends_with("gone1 0 0 0 - 1.00\n"));
    let own = printed(&pool, "--by-user --mine");
    assert!(
        own.lines().last().unwrap().starts_with("root 2.71 "),
        "{own}"
    );

    let mut json = json_of(&pool, "--by-user --json");
    let added = json.as_object_mut().unwrap();
    assert_eq!(added.remove("gpu_hours_period_ms").unwrap(), 604_800_000);
    assert_eq!(
        added.remove("users").unwrap()[4],
        json!({"name": "search", "held_gpus": 0.0, "held_leases": 0, "waiting_requests": 11,
            "next_position": 5, "gpu_hours": 3.0})
    );
    assert_eq!(json, json_of(&pool, "--json"));
}

#[test]
fn by_user_does_without_a_history_that_cannot_be_read() {
    let pool = TestPool::new();
    let _holder = pool.holder("");
    let history = pool.dir().join("history.jsonl");
    std::fs::remove_file(&history).unwrap();
    std::fs::create_dir(&history).unwrap();
    pool.run("--by-user")
        .succeeds()
        .says("GPU-hours are unknown");
    assert_has(
        &printed(&pool, "--by-user"),
        &format!("\n{} 1 1 0 - -\n", me()),
    );
}

#[test_with::root()]
#[test]
fn watch_follows_the_same_views() {
    let pool = TestPool::new();
    let _other = pool.holder("--user vision");
    let watch = |flag| Terminal::start(&pool, &["env", "TERM=xterm", "gpudibs", "--watch", flag]);
    let (mut mine, mut by_user) = (watch("--mine"), watch("--by-user"));
    mine.expect("You (root) have no leases");
    by_user.expect("vision");
    let own = pool.holder("");
    assert!(!mine.expect(&own.lease()).contains("vision"));
    by_user.expect("root");

    let line = "gpudibs --watch --mine --by-user --all --json | head -n 1";
    let piped = pool.command("sh").args(["-c", line]).run().succeeds();
    let json = json_lines(&piped.stdout).remove(0);
    let only = |list: &str, field: &str| {
        Vec::from_iter(
            json[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it[field].clone()),
        )
    };
    assert_eq!(only("leases", "id"), [own.lease()]);
    assert_eq!(only("users", "name"), ["root"]);
}
