//! What `gpudibs docker run` asks of an engine, and what it refuses. The engine is a script.
//! `make test-containers` runs the tests with real ones.

#[path = "../common/mod.rs"]
mod common;

use std::fs;

use common::{Finished, Run, TestPool, set_mode};

/// Records each call. Its containers have exited by the time that anyone asks.
const ENGINE: &str = r#"#!/bin/sh
echo "$*" >> "$GPUDIBS_DIR/../calls"
case $1 in
    info) cat "$GPUDIBS_DIR/../info" ;;
    create) echo c0ffee ;;
    container) echo exited 0 0 ;;
esac
"#;

struct Host(TestPool);

impl Host {
    fn with_info(info: &str) -> Self {
        let pool = TestPool::new();
        let here = rustix::system::uname();
        let info = info.replace("NAME", here.nodename().to_str().unwrap());
        pool.write(
            "info",
            info.replace("KERNEL", here.release().to_str().unwrap()),
        );
        // By another process: a fork in this one could inherit the open file and keep it busy.
        pool.write("script", ENGINE);
        pool.command("cp")
            .args(["script", "docker"])
            .run()
            .succeeds();
        set_mode(&pool.path("docker"), 0o755);
        Self(pool)
    }

    fn new() -> Self {
        Self::with_info(r#"{"Name": "NAME", "KernelVersion": "KERNEL"}"#)
    }

    /// `~` stands for a space within a word.
    fn run(&self, arguments: &str) -> Finished {
        let mut path = self.0.path("").into_os_string();
        path.push(":/usr/bin:/bin");
        let mut command = self.0.gpudibs("docker run");
        command.args(arguments.split(' ').map(|word| word.replace('~', " ")));
        command.env("PATH", path).run()
    }

    /// The words after the engine's `verb`, if it was called.
    fn call(&self, verb: &str) -> Option<String> {
        let calls = fs::read_to_string(self.0.path("calls")).ok()?;
        let mut words = calls.lines().filter_map(|it| it.strip_prefix(verb));
        words.next().map(|it| it.trim().to_owned())
    }

    fn uuid(&self, index: usize) -> String {
        let machine = self.0.run("devices --json").succeeds().stdout;
        let machine: serde_json::Value = serde_json::from_str(&machine).unwrap();
        machine["devices"][index]["uuid"].as_str().unwrap().into()
    }
}

#[test]
fn docker_gets_the_leased_gpus_as_one_quoted_list() {
    let host = Host::new();
    host.run("--devices 5,2 -- --privileged img").succeeds();
    let list = [5, 2].map(|index| host.uuid(index)).join(",");
    let expected = format!(
        "--privileged --gpus=\"device={list}\" --env=NVIDIA_VISIBLE_DEVICES={list} \
         --env=CUDA_VISIBLE_DEVICES={list} -- img"
    );
    let create = host.call("create").unwrap();
    assert!(create.ends_with(&expected), "{create}");
    host.0.wait_empty();
}

#[test]
fn podman_gets_cdi_names_even_when_it_is_called_docker() {
    let host = Host::with_info(r#"{"host": {"hostname": "NAME", "kernel": "KERNEL"}}"#);
    host.run("--devices 5,2 -- img").succeeds();
    let [five, two] = [5, 2].map(|index| format!("--device=nvidia.com/gpu={}", host.uuid(index)));
    let expected = format!("{five} {two} --env=NVIDIA_VISIBLE_DEVICES=void -- img");
    let create = host.call("create").unwrap();
    assert!(create.ends_with(&expected), "{create}");
    assert!(!create.contains("CUDA_VISIBLE_DEVICES"), "{create}");
}

#[test]
fn each_option_goes_to_the_commands_that_take_it() {
    let host = Host::new();
    host.run("-- -it --pull always --platform=arm64 --detach-keys ctrl-x img")
        .succeeds();
    assert_eq!(host.call("pull").unwrap(), "--platform=arm64 -- img");
    let create = host.call("create").unwrap();
    assert!(
        create.contains("--interactive --tty --platform=arm64 --gpus"),
        "{create}"
    );
    let start = "--attach --interactive --detach-keys=ctrl-x c0ffee";
    assert_eq!(host.call("start").unwrap(), start);
}

#[test]
fn restarts_and_other_gpus_are_refused_before_the_engine_is_called() {
    let host = Host::new();
    let own = "the lease chooses the GPUs";
    for (options, cause) in [
        ("--restart always", "restarted"),
        ("-d --restart=on-failure:3", "restarted"),
        ("--gpus all", own),
        ("--rm --gpus=2", own),
        ("--device nvidia.com/gpu=0", own),
        ("--device=runtime.nvidia.com/gpu=all", own),
        ("--device /dev/nvidia3:/dev/nvidia0", own),
        ("--annotation cdi.k8s.io/a=nvidia.com/gpu=1", own),
        ("--device-cgroup-rule c~195:*~rwm", own),
        ("-v /dev/null:/var/run/nvidia-container-devices/0", own),
        ("-e NVIDIA_VISIBLE_DEVICES=all", own),
        ("-iteNVIDIA_VISIBLE_DEVICES", own),
        ("--env=CUDA_VISIBLE_DEVICES=3", own),
        ("--sig-proxy=false", "create and start"),
        ("-a stdout", "create and start"),
    ] {
        host.run(&format!("-- {options} img")).exits(2).says(cause);
    }
    host.run("--requeue -- img").exits(2).says("--requeue");
    host.run("-- --rm").exits(2).says("no image");
    host.run("-- --name").exits(2).says("--name needs a value");
    assert_eq!(host.call(""), None);
}

#[test]
fn the_same_words_are_allowed_as_values_and_in_the_command() {
    let host = Host::new();
    let options = "--label --gpus --restart=no --device /dev/infiniband --runtime nvidia";
    host.run(&format!(
        "-- {options} img train --gpus 2 --restart always -d"
    ))
    .succeeds();
    let create = host.call("create").unwrap();
    assert!(
        create.ends_with("-- img train --gpus 2 --restart always -d"),
        "{create}"
    );
    assert_eq!(host.call("start").unwrap(), "--attach c0ffee");
}

#[test]
fn an_engine_that_is_elsewhere_or_down_gets_no_container() {
    for (info, cause) in [
        (
            r#"{"Name": "far", "KernelVersion": "KERNEL"}"#,
            "containers on far",
        ),
        (
            r#"{"host": {"hostname": "NAME", "kernel": "5.0-vm"}}"#,
            "5.0-vm",
        ),
        (r#"{"ServerErrors": ["Cannot connect"]}"#, "Cannot connect"),
    ] {
        let host = Host::with_info(info);
        host.run("-- img").exits(125).says(cause);
        assert_eq!(host.call("create"), None);
    }
}

#[test]
fn a_missing_engine_is_named() {
    let pool = TestPool::new();
    let mut command = pool.gpudibs("podman run -- img");
    let finished = command.env("PATH", pool.dir()).run();
    finished
        .exits(127)
        .says("cannot run podman: not found on PATH");
}
