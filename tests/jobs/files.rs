//! Where jobs are kept, and `clean`.

use std::path::{Path, PathBuf};

use crate::*;

pub fn store(pool: &TestPool) -> PathBuf {
    let log = text(&pool.jobs("1")[0]["log"]);
    Path::new(&log).ancestors().nth(3).unwrap().to_owned()
}

#[test]
fn secrets_stay_in_files_of_the_user_alone() {
    let pool = pool();
    let submit = "umask 0; TOKEN=hunter2 gpudibs submit --on-end true -- sh -c 'echo $TOKEN' hunter2 && gpudibs wait";
    pool.shell(submit).succeeds();
    assert_eq!(pool.shell("find home -perm /077").succeeds().stdout, "");
    pool.shell("grep -rq hunter2 home").succeeds();
    pool.shell("grep -rq hunter2 state").exits(1);
}

#[test]
fn jobs_are_under_the_home_unless_the_variable_is_an_absolute_path() {
    let pool = pool();
    let log = pool.shell("export HOME=$PWD/me XDG_STATE_HOME=relative; gpudibs submit true && gpudibs wait && gpudibs jobs --json");
    assert!(
        log.succeeds()
            .stdout
            .contains("/me/.local/state/gpudibs/jobs-")
    );
}

#[test_with::root()]
#[test]
fn hosts_that_share_a_home_keep_their_jobs_apart() {
    let pool = pool();
    for host in ["one", "two"] {
        let script = format!(
            "echo {host} > /proc/sys/kernel/hostname; gpudibs submit echo {host} && gpudibs logs -f 1"
        );
        let seen = pool
            .command("unshare")
            .args(["--uts", "sh", "-c", &script])
            .run();
        assert_eq!(seen.succeeds().stdout, format!("1\n{host}\n"));
    }
    assert_eq!(pool.run("jobs").stdout, "No jobs.\n");
}

#[test_with::root()]
#[test]
fn root_runs_nothing_from_another_users_home() {
    let pool = pool();
    let user = Identity::user(60_001);
    pool.gpudibs_as(user, "submit false").run().succeeds();
    pool.gpudibs_as(user, "wait").run().exits(1);
    for command in ["retry 1", "submit true", "clean"] {
        pool.run(command).exits(125).says("belongs to another user");
    }
}

#[test_with::root()]
#[test]
fn submit_warns_where_logind_would_kill_the_job() {
    let pool = pool();
    for (setting, warns) in [("yes", true), ("no", false)] {
        let script = format!(
            "mount -t tmpfs none /run && mkdir -p /run/systemd/logind.conf.d && \
             printf '[Login]\\nKillUserProcesses={setting}\\nKillExcludeUsers=\\n' > /run/systemd/logind.conf.d/zz.conf && \
             XDG_SESSION_ID=3 gpudibs submit true && gpudibs wait"
        );
        let mut unshare = pool.command("unshare");
        let said = unshare
            .args(["--mount", "--cgroup", "sh", "-c", &script])
            .run()
            .succeeds()
            .stderr;
        assert_eq!(said.contains("systemd-run --user --scope"), warns, "{said}");
    }
}

#[test]
fn clean_removes_only_what_is_over_old_enough_and_not_awaited() {
    let pool = pool();
    pool.submit("", HOLD);
    pool.submit("", "true");
    pool.submit("--after 1 --after 2", "true");
    pool.submit("", "false");
    pool.run("wait 2 4").exits(1);
    pool.run("clean --older-than 1h")
        .succeeds()
        .says("removed 0 jobs");
    pool.run("clean").succeeds().says("removed 1 job");
    pool.let_go();
    pool.run("wait").succeeds();
    let store = store(&pool);
    pool.run("clean").succeeds().says("removed 3 jobs");
    assert_eq!(fs::read_dir(store).unwrap().count(), 2);
    assert_eq!(pool.submit("", "true"), "5", "an id is never used again");
    pool.run("wait").succeeds();
}

#[test]
fn clean_takes_names_and_spares_a_job_whose_daemon_still_runs() {
    let pool = pool();
    pool.submit("", &format!("({HOLD}) &"));
    pool.submit("--name old", "false");
    pool.submit("", "true");
    pool.run("wait").exits(1);
    pool.run("clean 1 old")
        .succeeds()
        .says("job 1 stays")
        .says("removed 1 job");
    assert_eq!(pool.states(""), ["succeeded", "succeeded"]);
}

#[test]
fn damaged_or_newer_job_is_named_and_hides_no_other() {
    let pool = pool();
    (0..3).for_each(|_| _ = pool.submit("", "true"));
    pool.run("wait").succeeds();
    let store = store(&pool);
    fs::write(store.join("2/job.json"), "").unwrap();
    fs::write(store.join("3/job.json"), r#"{"format":2}"#).unwrap();
    pool.run("jobs")
        .succeeds()
        .says("job 2 is damaged")
        .says("later version");
    assert_eq!(pool.states(""), ["succeeded"]);
    pool.run("clean").succeeds().says("removed 1 job");
    assert!(store.join("3/job.json").exists());
}

#[test]
fn jobs_of_format_1_are_read_and_retried() {
    let pool = pool();
    pool.submit("", "true");
    pool.run("wait").succeeds();
    let (store, fixture) = (store(&pool), project_path("tests/fixtures/jobs-1"));
    fs::remove_dir_all(&store).unwrap();
    pool.command("cp")
        .arg("-r")
        .args([&fixture, &store])
        .run()
        .succeeds();
    let here = format!("s|/home/me|{}|g", pool.path("").display());
    let mut sed = pool.command("sed");
    sed.args(["-i", &here])
        .args(["1", "2", "3"].map(|id| store.join(id).join("job.json")))
        .run()
        .succeeds();
    assert_eq!(
        pool.states(""),
        [
            "succeeded",
            "failed",
            "succeeded",
            "skipped",
            "succeeded",
            "succeeded"
        ]
    );
    assert_eq!(pool.jobs("sweep.2")[0]["exit_code"], 1);
    pool.write("mended", "");
    pool.run("retry --failed").succeeds();
    pool.run("wait").succeeds();
    assert_eq!(
        pool.log("sweep.2")
            .matches("trial 2 of the fixture")
            .count(),
        2
    );
    assert_eq!(pool.submit("", "true"), "4");
    pool.run("wait").succeeds();
}
