//! `gpudibs shell` on a terminal, with real interactive shells.

use rustix::termios::{LocalModes, tcgetattr};

use super::*;

/// A terminal whose `sh`, which mends nothing after a job, has started `gpudibs shell`.
struct Session {
    terminal: Terminal,
    lease: String,
}

impl Session {
    fn start(pool: &TestPool, shell: &str, flags: &str) -> Self {
        pool.write(".zshrc", "");
        // Without this, fish starts to make completions from the man pages.
        std::fs::create_dir_all(pool.path(".local/share/fish/generated_completions")).unwrap();
        let line = format!(
            r#"HOME=$PWD SHELL={shell} gpudibs shell --devices 2,3 {flags}
            echo "status=$?."; read line; echo "read=$line.""#
        );
        let mut terminal = Terminal::start(pool, &["sh", "-c", &line]);
        terminal.expect("this shell has lease ");
        let lease = terminal.expect(", with GPUs 2-3");
        Self { terminal, lease }
    }

    fn ready(pool: &TestPool, shell: &str, flags: &str) -> Self {
        let mut session = Self::start(pool, shell, flags);
        session.terminal.press("echo sees=$CUDA_VISIBLE_DEVICES.\n");
        session.terminal.expect("sees=2,3.");
        session
    }

    /// Checks that the caller has a working terminal again, and returns the exit status.
    #[track_caller]
    fn ends(mut self, pool: &TestPool, message: &str) -> String {
        self.terminal.expect(message);
        self.terminal.expect("status=");
        let status = self.terminal.expect(".");
        let modes = tcgetattr(self.terminal.master.as_ref().unwrap()).unwrap();
        assert!(
            modes
                .local_modes
                .contains(LocalModes::ICANON | LocalModes::ECHO)
        );
        self.terminal.press("hello\n");
        self.terminal.expect("read=hello.");
        pool.wait_empty();
        status
    }
}

/// The grace is longer than a test may take, so no KILL helps.
fn ends_with_its_lease(shell: &str) {
    let pool = TestPool::new();
    let mut session = Session::ready(&pool, shell, "");
    session.terminal.press("exit 3\n");
    assert_eq!(session.ends(&pool, "left the shell"), "3");

    for (command, message) in [
        ("evict", "was evicted; closing this shell"),
        ("release", "was cancelled; closing this shell"),
        ("release --force", "was released; closing this shell"),
    ] {
        let session = Session::ready(&pool, shell, "--grace 1h");
        pool.run(&format!("{command} {}", session.lease)).succeeds();
        session.ends(&pool, message);
    }

    let mut session = Session::ready(&pool, shell, "--grace 1h");
    session.terminal.press("gpudibs release\n");
    session.ends(&pool, "will end once its shell has closed");

    for limit in ["--for", "--time-limit"] {
        let session = Session::start(&pool, shell, &format!("--grace 1h {limit} 1s"));
        session.ends(&pool, "reached its time limit; closing this shell");
    }
}

#[test]
fn bash_ends_with_its_lease() {
    ends_with_its_lease("bash");
}

#[test_with::executable(zsh)]
#[test]
fn zsh_ends_with_its_lease() {
    ends_with_its_lease("zsh");
}

#[test_with::executable(fish)]
#[test]
fn fish_ends_with_its_lease() {
    ends_with_its_lease("fish");
}

#[test]
fn what_runs_in_the_shell_has_its_grace() {
    let pool = TestPool::new();
    let trainer = "trap 'echo saving; read line; echo saved-$line; exit 1' TERM
        echo training; while :; do sleep 0.05; done";
    pool.write("train", trainer);
    let mut session = Session::ready(&pool, "bash", "--grace 1h");
    session.terminal.press("sh train\n");
    session.terminal.expect("training");
    pool.run(&format!("evict {}", session.lease)).succeeds();
    session.terminal.expect("saving");
    // A HUP that did not wait for the trainer would have come by then.
    std::thread::sleep(std::time::Duration::from_millis(500));
    session.terminal.press("well\n");
    assert_eq!(session.ends(&pool, "saved-well"), "129");
}

#[test]
fn a_shell_that_ignores_hup_is_killed_and_the_terminal_is_restored() {
    let pool = TestPool::new();
    let mut session = Session::ready(&pool, "bash", "--grace 300ms");
    session
        .terminal
        .press("trap '' HUP; stty raw -echo; echo is-$((1+1))\n");
    session.terminal.expect("is-2");
    pool.run(&format!("evict {}", session.lease)).succeeds();
    assert_eq!(session.ends(&pool, "closing this shell"), "137");
}

#[test]
fn ctrl_c_stays_in_the_shell_and_term_or_a_hang_up_ends_it() {
    let pool = TestPool::new();
    let mut session = Session::ready(&pool, "bash", "");
    session
        .terminal
        .press("sh -c 'echo is-$((1+1)); exec sleep 1000'\n");
    session.terminal.expect("is-2");
    session.terminal.press(CTRL_C);
    session.terminal.expect("^C");
    session.terminal.press("echo is-$((1+2))\n");
    session.terminal.expect("is-3");
    let owner = pool.status().lease(&session.lease).unwrap()["pid"].as_u64();
    signal(owner.unwrap() as u32, Signal::TERM);
    assert_eq!(session.ends(&pool, "left the shell"), "129");

    let mut session = Session::ready(&pool, "bash", "");
    session.terminal.hang_up();
    pool.wait_empty();
}

#[test]
fn a_shell_can_extend_its_time_and_give_part_back() {
    let pool = TestPool::new();
    let text = r#"gpudibs update --for +1h; eval "$(gpudibs release --devices 3 --format sh)"
        echo $CUDA_VISIBLE_DEVICES"#;
    let mut shell = pool.gpudibs("shell --devices 2,3 --for 1h").start();
    shell.send_line(text);
    let ended = shell.finish().succeeds().says("time limit 2h");
    assert_eq!(ended.stdout, "2\n");
}

#[test]
fn a_shell_that_cannot_start_takes_no_lease() {
    let pool = TestPool::new();
    let mut missing = pool.gpudibs("shell");
    missing
        .env("SHELL", "/no/such")
        .run()
        .exits(127)
        .says("set SHELL");
    pool.run("shell --requeue").exits(2).says("--requeue");
    assert_eq!(pool.status().leases().len(), 0);
}
