//! Values as people type them, and paste them from other tools.

use serde_json::json;

use crate::common::{Job, Run, TestPool, set_mode};

const PRINT_MASK: [&str; 3] = ["--", "printenv", "CUDA_VISIBLE_DEVICES"];

#[track_caller]
fn mask_for(pool: &TestPool, flag: &str, value: &str) -> String {
    let done = pool
        .gpudibs("run --no-wait")
        .args([flag, value])
        .args(PRINT_MASK)
        .run();
    done.succeeds().stdout.trim().to_owned()
}

#[test]
fn gpu_meets_the_size_that_it_is_sold_as_and_no_more() {
    let pool = TestPool::editable("dgx-h100");
    for (mib, sold) in [
        (81_559_u64, 80),
        (23_034, 24),
        (15_109, 16),
        (46_068, 48),
        (143_771, 141),
        (11_264, 11),
        (122_548, 128),
        (95_830, 94),
    ] {
        pool.edit_machine(|machine| machine["devices"][0]["memory_total"] = json!(mib << 20));
        let ask = |size| pool.run(&format!("run --devices 0 --min-gpu-mem {size}G -- true"));
        ask(sold).succeeds();
        ask(sold + 1).exits(125);
    }
}

#[test]
fn model_is_matched_by_whole_numbers_whatever_the_separators() {
    let pool = TestPool::editable("rtx-3090-x4");
    pool.edit_machine(|machine| {
        for (index, name) in [
            "NVIDIA L40S",
            "NVIDIA A100-SXM4-80GB",
            "NVIDIA L4",
            "NVIDIA A10",
        ]
        .iter()
        .enumerate()
        {
            machine["devices"][index]["name"] = json!(name);
        }
    });
    for (model, index) in [
        ("L4", "2"),
        ("l40", "0"),
        ("A10", "3"),
        ("a100 sxm4", "1"),
        ("80 GB", "1"),
    ] {
        assert_eq!(mask_for(&pool, "--model", model), index, "{model}");
    }
    pool.edit_machine(|machine| machine["devices"][0]["name"] = json!("NVIDIA GH200 480GB"));
    for model in ["A1", "H200", "™"] {
        pool.run(&format!("run --model {model} -- true")).exits(125);
    }
}

#[test]
fn order_of_devices_and_of_a_mask_is_kept() {
    let pool = TestPool::new();
    assert_eq!(mask_for(&pool, "--devices", "3,1"), "3,1");
    let masked = Job::start(pool.gpudibs("run -g 2").env("CUDA_VISIBLE_DEVICES", "3,1"));
    assert_eq!(masked.indices(), [3, 1]);
    let status = pool.status();
    assert_eq!(masked.uuids(), [status.uuids()[3], status.uuids()[1]]);
    let nested = pool
        .gpudibs("run --devices 7,5 -- gpudibs run -g 2")
        .args(PRINT_MASK)
        .run();
    assert_eq!(nested.succeeds().stdout, "7,5\n");
}

#[test]
fn uuid_prefix_that_reads_as_an_index_is_refused() {
    let pool = TestPool::simulating("a100-mig");
    for command in [
        "run --devices GPU-2 -- true",
        "run --prefer gpu-2 -- true",
        "drain GPU-2",
    ] {
        pool.run(command)
            .exits(2)
            .says("the index 2")
            .says("start of a UUID");
    }
    pool.run("run --devices GPU-2e -- true").succeeds();
    pool.write_config("exclude = [\"GPU-2\"]");
    pool.run("run -- true").succeeds().says("not as GPU 2");
}

#[test]
fn names_pasted_from_other_tools_are_accepted() {
    let pool = TestPool::new();
    let uuid = pool.status().uuids()[5].to_owned();
    let bare = &uuid[4..];
    for name in [
        bare,
        &bare[..8],
        &uuid.to_uppercase(),
        &format!("UUID('{bare}')"),
        &format!("(UUID: {uuid})"),
        &format!("GPU 5: NVIDIA H100 80GB HBM3 (UUID: {uuid})"),
        "00000001:3A:00.0",
        "0001:3a:00.0",
        "GPU5",
        "5,",
    ] {
        assert_eq!(mask_for(&pool, "--devices", name), "5", "{name}");
    }
    assert_eq!(mask_for(&pool, "--devices", "3a:00.0"), "1");
    pool.run("run --devices cuda:1 -- true")
        .exits(2)
        .says("nvidia-smi");
    pool.run("run --gpus 0,1 -- true").exits(2).says("devices");
    pool.write_config("exclude = \"00000000:1A:00.0\"");
    assert_eq!(pool.status().devices_in("drained"), [0]);
}

#[test]
fn value_after_a_flag_is_not_run_as_the_command() {
    let pool = TestPool::new();
    for line in [
        "--preemptible true -- echo",
        "--requeue False -- echo",
        "--nvlink yes echo",
        "-q true -- echo",
    ] {
        pool.run(&format!("run {line}"))
            .exits(2)
            .says("takes no value");
    }
    for line in ["--devices 0 1 -- echo", "--time-limit 2 hours -- echo"] {
        pool.run(&format!("run {line}"))
            .exits(2)
            .says("belongs to no flag");
    }
    pool.run("run --preemptible true").succeeds();
    pool.run("run --preemptible -- true -- x").succeeds();
    assert_eq!(pool.run("run -q echo a -- b").stdout, "a -- b\n");
}

#[test]
fn command_that_is_not_on_the_path_never_queues_but_a_path_may_appear() {
    let pool = TestPool::new();
    let mut holder = pool.holder("-g 8");
    pool.run("run -- pyhton train.py")
        .exits(127)
        .says("not found on PATH");
    pool.write("train.sh", "#!/bin/sh\n");
    pool.run("run -- train.sh").exits(127).says("./train.sh");

    let late = pool.gpudibs("run -- ./late").start();
    pool.wait_status("it to queue", |status| status.leases().len() == 2);
    pool.command("cp")
        .args(["train.sh", "late"])
        .run()
        .succeeds();
    set_mode(&pool.path("late"), 0o755);
    holder.finish().succeeds();
    late.wait()
        .succeeds()
        .says("warning: ./late is not there yet");
}

#[test]
fn durations_are_read_in_slurms_forms_and_in_words() {
    let pool = TestPool::new();
    for (text, minutes) in [
        ("1:30:00", 90),
        ("2 hours", 120),
        ("1-00:00", 1440),
        ("30:00", 30),
    ] {
        let job = Job::start(pool.gpudibs("run --time-limit").arg(text));
        let (id, file) = (job.lease(), pool.ledger_file());
        let leases = file["ledger"]["leases"].as_array().unwrap();
        let entry = leases.iter().find(|entry| entry["id"] == id).unwrap();
        assert_eq!(entry["terms"]["time_limit"], minutes * 60_000, "{text}");
    }
}

#[test]
fn history_takes_days_and_dates_and_refuses_what_is_ambiguous() {
    let pool = TestPool::new();
    pool.run("run -- true").succeeds();
    for since in ["yesterday", "2020-01-31", "2 days ago"] {
        let shown = pool.gpudibs("history --json --since").arg(since).run();
        assert_eq!(shown.succeeds().stdout.lines().count(), 2, "{since}");
    }
    for since in ["1M", "2026"] {
        pool.run(&format!("history --since {since}"))
            .exits(2)
            .says("ambiguous");
    }
}

#[test]
fn setting_below_a_section_is_to_be_moved() {
    let pool = TestPool::new();
    for (config, code) in [
        (
            "[resources]\nfpga = [\"a\"]\nexclude = [\"GPU-db9f2fd3\"]",
            0,
        ),
        ("[queues.lab]\nquota = 2\nmax-gpus-per-user = 1", 0),
        ("[resources]\norder = \"fifo\"", 125),
        ("[resources]\nexclude = [0]", 125),
    ] {
        pool.write_config(config);
        pool.run("run -- true")
            .exits(code)
            .says("move it to the top");
    }
}

#[test]
fn slip_in_the_config_is_accepted_or_named() {
    let pool = TestPool::new();
    for (config, advice) in [
        ("order = fifo", "write order = \"fifo\""),
        (
            "unmanaged-above = 2G # more",
            "write unmanaged-above = \"2G\"",
        ),
        ("exclude = [GPU-aa, GPU-bb]", "[\"GPU-aa\", \"GPU-bb\"]"),
        ("order = “fifo”", "curly quotes"),
        ("order: fifo", "equals sign"),
        ("order = \"fifi\"", "did you mean \"fifo\""),
    ] {
        pool.write_config(config);
        pool.run("run -- true").exits(125).says(advice);
    }
    pool.write_config("order = \"Best_Effort\"\ndelegates = \"spark\"\n[resources]\nfpga = [0, 1]");
    let job = pool.holder("--resource FPGA:2");
    assert_eq!(job.env("GPUDIBS_RESOURCE_FPGA").as_deref(), Some("0,1"));
}

#[test]
fn decimal_comma_is_read_unless_it_could_mark_thousands() {
    let pool = TestPool::simulating("rtx-3090-x4");
    let job = pool.holder("--gpu-mem 12,5% --cpus 0,5");
    assert_eq!(
        job.env("GPUDIBS_GPU_MEM_BYTES"),
        Some((2560_u64 << 20).to_string())
    );
    assert_eq!(job.env("GPUDIBS_CPUS").as_deref(), Some("0.49"));
    pool.run("run --gpu-mem 1,024M -- true")
        .exits(2)
        .says("thousands");
    pool.run("run --gpu-mem 0.5 -- true").exits(2).says("25%");
    pool.run("run --gang w:gpu-mem=12,5% -- true")
        .exits(2)
        .says("comma");
}

#[test]
fn other_tools_flags_are_answered_with_ours() {
    let pool = TestPool::new();
    for (typed, meant) in [
        ("run --time 1:00:00", "'--time-limit'"),
        ("run --mem=8G", "'--host-mem' or '--gpu-mem'"),
        ("run --gres=gpu:2", "'--gpus'"),
        ("run -c 4", "'--cpus'"),
        ("acquire --time 1h", "'--for'"),
    ] {
        pool.run(&format!("{typed} -- true")).exits(2).says(meant);
    }
}

#[test]
fn word_that_names_no_lease_is_answered_with_the_nearest() {
    let pool = TestPool::new();
    let _other = pool.holder("--devices 0");
    let job = pool.holder("--devices 3 --name trainer");
    let id = job.lease();
    for word in [
        &id[1..],
        &format!("_{}", &id[1..]),
        &id.to_uppercase(),
        "3",
        "trainr",
        &job.pid().to_string(),
        &job.command_pid().to_string(),
    ] {
        for command in ["evict", "release"] {
            let done = pool.run(&format!("{command} {word}"));
            done.succeeds().says(&format!("did you mean lease {id}"));
        }
    }
    assert!(!pool.run("evict 7").succeeds().stderr.contains("mean"));
    assert_eq!(pool.status().state_of(&id), "held");
}

#[test]
fn help_lists_requeue_only_where_it_is_taken() {
    let pool = TestPool::new();
    for (command, is_listed) in [("run", true), ("acquire", false), ("spark discover", false)] {
        let help = pool.run(&format!("{command} --help")).succeeds().stdout;
        assert_eq!(help.contains("--requeue"), is_listed, "{command}");
    }
}

#[test]
fn tilde_that_no_shell_expanded_makes_no_private_pool() {
    let pool = TestPool::new();
    pool.run("run --dir=~/pool -- true")
        .exits(2)
        .says("full path");
    assert!(!pool.path("~").exists());
}
