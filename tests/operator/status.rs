//! The status that people read.

use gpudibs::Request;
use unicode_width::UnicodeWidthStr;

use crate::common::*;
use crate::*;

#[test]
fn holder_is_idle_only_while_all_its_gpus_are() {
    let pool = TestPool::editable("rtx-3090-x4");
    let _job = pool.holder("--devices 0-1");
    for (percent, idle) in [(None, false), (Some(40), false), (Some(0), true)] {
        load(&pool, 0, 0, &[]);
        percent.inspect(|&percent| load(&pool, 1, percent, &[]));
        assert_eq!(pool.status().leases()[0]["idle"], idle);
        assert_eq!(printed(&pool, "").contains(", idle"), idle);
    }
}

#[test]
fn idle_lease_says_for_how_long_until_it_works_again() {
    let pool = TestPool::editable("rtx-3090-x4");
    load(&pool, 0, 0, &[]);
    let _job = pool.holder("--devices 0 --idle-timeout 1h");
    let has_length = |line: &&str| {
        let length = line.split_once(", idle ").map(|(_, length)| length);
        length.is_some_and(|length| gpudibs::parse_duration(length).is_ok())
    };
    wait_until("the length beside the GPU and the lease", || {
        pool.run("metrics").succeeds();
        printed(&pool, "--mine").lines().filter(has_length).count() == 2
    });
    assert_has(&printed(&pool, ""), "\nidle timeout: 1h\n");
    load(&pool, 0, 80, &[]);
    assert!(!printed(&pool, "").contains("idle"));
    assert_has(&printed(&pool, "--all"), "\nidle timeout: 1h\n");
}

#[test]
fn history_says_that_a_lease_was_stopped_for_being_idle() {
    let pool = TestPool::editable("rtx-3090-x4");
    load(&pool, 0, 0, &[]);
    let _idle = pool.holder("--devices 0 --idle-timeout 1s");
    let next = pool.holder("--devices 0");
    let words = format!("left idle past its idle-timeout, for {}\n", next.lease());
    assert_has(&printed(&pool, "history"), &words);
}

#[test]
fn script_stands_for_its_interpreter_and_no_other_argument_is_shown() {
    let pool = TestPool::new();
    let mut options = gpudibs::Options::new();
    for (key, value) in pool.options() {
        options.set(key, &value).unwrap();
    }
    options.set_command(&["sh", "./train.sh", "--token", "secret"].map(Into::into));
    let library = gpudibs::Pool::open_with(&options).unwrap();
    let _lease = library.submit(&Request::new()).unwrap();
    let text = printed(&pool, "--all");
    assert_has(&text, &format!("{} (train.sh) ", me()));
    assert_has(&text, " train.sh ");
    assert!(!text.contains("secret"), "{text}");
}

#[test]
fn only_the_share_that_exceeds_its_booking_is_marked() {
    let pool = TestPool::editable("a100-mig");
    let [modest, greedy] =
        ["30G", "10G"].map(|size| pool.holder(&format!("--devices 1 --gpu-mem {size}")));
    load(
        &pool,
        1,
        50,
        &[(modest.command_pid(), 30), (greedy.command_pid(), 11)],
    );
    let status = pool.status();
    for (at, (job, over, charged)) in [(&modest, false, 0.375), (&greedy, true, 0.125)]
        .into_iter()
        .enumerate()
    {
        let lease = status.lease(&job.lease()).unwrap();
        assert_eq!(
            [&lease["over_booking"], &lease["charged_gpus"]],
            [&json!(over), &json!(charged)]
        );
        assert_eq!(status.devices()[1]["processes"][at]["lease"], job.lease());
    }
    let text = printed(&pool, "");
    assert_has(
        &text,
        "1 shared 41 GiB 80 GiB 50% 40 GiB booked as shares\n",
    );
    assert_has(&text, ", 10 GiB\nover its booking: uses 11 GiB\n");
    assert_eq!(text.matches("over its booking").count(), 1);
}

#[test]
fn users_without_a_lease_are_named_where_they_can_be_seen() {
    let pool = TestPool::editable("rtx-3090-x4");
    let squatter = pool.command("cat").start();
    load(&pool, 1, 90, &[(squatter.pid(), 5)]);
    load(&pool, 2, 90, &[(i32::MAX as u32, 6)]);
    let text = printed(&pool, "");
    assert_has(
        &text,
        &format!(
            "90% {} (pid {}, cat), 5 GiB without a lease\n",
            me(),
            squatter.pid()
        ),
    );
    assert_has(&text, "90% 6 GiB used without a lease by pid 2147483647\n");
}

#[test]
fn survivors_are_named() {
    let pool = TestPool::new();
    let mut job = Job::start_after(
        &mut pool.gpudibs("run --devices 0"),
        "sleep 600 & echo SURVIVOR=$!",
    );
    let survivor = job.env("SURVIVOR").unwrap();
    job.finish().succeeds();
    let named = format!("kept by pid {survivor} (sleep)\n");
    wait_until("the survivor's name", || {
        printed(&pool, "").contains(&named)
    });
    assert_has(&printed(&pool, ""), ", orphaned\n");
}

#[test_with::root()]
#[test]
fn long_queue_is_shortened_but_the_callers_places_are_all_shown() {
    let pool = TestPool::new();
    pool.write_config("order = 'fifo'");
    let (_holder, library) = (pool.holder("-g all"), pool.open());
    let submit = |place| {
        let user = if place <= 25 { "sweeper" } else { "root" };
        let mut request = Request::new();
        // Like requests would share a row.
        request.set("time-limit", &format!("{place}h")).unwrap();
        library.submit(request.set("user", user).unwrap()).unwrap()
    };
    let _waiters: Vec<_> = (1..=40).map(submit).collect();
    let text = printed(&pool, "");
    let rows = |text: &str| -> Vec<u32> {
        let places = text.split("waiting #").skip(1);
        places
            .map(|rest| rest.split(' ').next().unwrap().parse().unwrap())
            .collect()
    };
    assert_eq!(rows(&text), Vec::from_iter((1..=10).chain(26..=35)));
    assert_has(&text, "40 waiting; your next is #26.");
    assert_has(
        &text,
        "20 more, which --all lists: sweeper 15, root 5\nyours among them: #36-40\n",
    );
    assert_eq!(rows(&printed(&pool, "--all")), Vec::from_iter(1..=40));
}

#[test]
fn every_kind_of_lease_fits_80_columns() {
    let pool = TestPool::simulating("a100-mig");
    let long = "学习率🎉".repeat(30);
    let user = if me() == "root" {
        format!("--user {long}")
    } else {
        String::new()
    };
    std::os::unix::fs::symlink("/bin/sh", pool.path("学习率学习率学习率学习率学习率")).unwrap();
    let mut wide = pool.gpudibs(&format!(
        "run --mig 1g.20gb --note {long} --name {long} {user}"
    ));
    let _wide = wide
        .args(["./学习率学习率学习率学习率学习率", "-c", "read line"])
        .start();
    pool.wait_status("the grant", |status| status.leases().len() == 1);
    let outer = pool.holder("--devices 1");
    let _gang = pool.holder("--gang worker:members=2,gpus=1");
    let inner = pool.holder(&format!("--within {} --gpu-mem 10G", outer.lease()));
    let stopping = Job::start_after(
        &mut pool.gpudibs("run --mig 1g.20gb --grace 1h"),
        "trap '' TERM",
    );
    pool.run(&format!("evict {}", stopping.lease())).succeeds();
    pool.run(&format!("drain 1 --reason {long}")).succeeds();
    let _waiter = pool.waiter(&format!("--devices 1 --note {long}"));

    for command in [
        "status",
        "status --all",
        "status --mine",
        "status --by-user",
        "history",
        "history --summary",
        "doctor",
    ] {
        let text = pool
            .gpudibs(command)
            .env("COLUMNS", "80")
            .run()
            .succeeds()
            .stdout;
        assert!(text.lines().all(|line| line.width() <= 80), "{text}");
    }
    let text = printed(&pool, "");
    assert_has(&text, "of grace left\n");
    assert_has(&text, "\n1g.20gb held");
    let after_outer = text
        .lines()
        .skip_while(|line| !line.starts_with(&outer.lease()))
        .nth(1);
    assert!(after_outer.unwrap().starts_with(&inner.lease()), "{text}");
    assert!(!text.contains(&format!("note: {long}")));
    assert_has(&printed(&pool, "--all"), &format!("note: {long}"));
}

#[test]
fn colour_is_only_for_a_terminal_that_wants_it() {
    let pool = TestPool::new();
    for (settings, coloured) in [
        ("TERM=xterm", true),
        ("TERM=xterm NO_COLOR=", true),
        ("TERM=xterm NO_COLOR=1", false),
        ("TERM=dumb", false),
    ] {
        let mut terminal = Terminal::start(
            &pool,
            &["sh", "-c", &format!("{settings} gpudibs; echo END")],
        );
        let shown = terminal.expect("END");
        assert_eq!(shown.contains("\x1b[32mfree"), coloured, "{settings}");
        assert_eq!(shown.contains('\x1b'), coloured, "{settings}");
    }
    let piped = pool.gpudibs("").env("TERM", "xterm").run().succeeds();
    assert!(!piped.stdout.contains('\x1b'));
}

#[test]
fn flags_of_status_are_refused_before_other_commands() {
    let pool = TestPool::new();
    for line in [
        "--watch history",
        "--all devices",
        "--json metrics",
        "--mine jobs",
        "--by-user history",
        "--json drain 0",
    ] {
        pool.run(line).exits(2).says("does not take");
    }
}
