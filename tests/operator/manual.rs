//! Completions and the man page, in the programs that they are for.

use crate::common::*;
use crate::*;

#[test]
fn tab_completes_commands_flags_and_values_in_bash() {
    let pool = TestPool::new();
    let mut terminal =
        Terminal::start(&pool, &["env", "INPUTRC=/dev/null", "bash", "--norc", "-i"]);
    terminal.press(
        "source <(gpudibs completions bash); gpudibs() { echo \"got[$*]\"; }; echo ready=$?\n",
    );
    terminal.expect("ready=0");
    for (typed, completed) in [
        ("und\t", "undrain"),
        (
            "run --pree\t--surv\tki\t",
            "run --preemptible --survivors kill",
        ),
        ("spark ch\t", "spark check"),
    ] {
        terminal.press(&format!("gpudibs {typed}\n"));
        terminal.expect(&format!("got[{completed}]"));
    }
}

#[test_with::executable(zsh, fish)]
#[test]
fn fish_completes_and_zsh_registers_its_function() {
    let pool = TestPool::new();
    let zsh =
        "autoload compinit; compinit -uD; source <(gpudibs completions zsh); echo $_comps[gpudibs]";
    let fish = "gpudibs completions fish | source; complete -C 'gpudibs history --su'";
    for (shell, script, expected) in [("zsh", zsh, "_gpudibs"), ("fish", fish, "--summary")] {
        let ran = pool
            .command(shell)
            .env("HOME", pool.path(""))
            .args(["-c", script])
            .run();
        assert_has(&ran.succeeds().stdout, expected);
    }
    pool.run("completions csh").exits(2).says("bash, zsh, fish");
}

#[test_with::executable(man)]
#[test]
fn man_page_renders_without_warnings_and_has_every_key() {
    let mut man = TestPool::new().command("man");
    man.current_dir(project_path("packaging/generated"));
    let page = man
        .args(["--warnings=w", "-l", "gpudibs.1"])
        .run()
        .succeeds();
    assert_eq!(page.stderr, "");
    assert_has(&page.stdout, "gpudibs spark check");
    for key in gpudibs::KEYS {
        assert_has(&page.stdout, &format!("--{}", key.name));
    }
}
