//! A lease sets the variables that frameworks read, unless the caller has.

mod common;

use std::collections::BTreeMap;

use common::{Run, TestPool};

const PORTS: [&str; 2] = ["MASTER_PORT", "PET_MASTER_PORT"];
const JAX: &str = "XLA_CLIENT_MEM_FRACTION";
const OLDER_JAX: &str = "XLA_PYTHON_CLIENT_MEM_FRACTION";
const TORCH: &str = "PYTORCH_ALLOC_CONF";
const OLDER_TORCH: &str = "PYTORCH_CUDA_ALLOC_CONF";
const EXPORTS: &str = "GPUDIBS_EXPORTS";
/// 25% of what the driver leaves of an H100, less the overhead.
const QUARTER: &str = "0.243722";

/// The variables that `env` shows when it is put after `command`.
fn env_after(command: &str) -> BTreeMap<String, String> {
    let pool = TestPool::new();
    let script = format!("{command} env");
    let shown = pool.command("sh").args(["-ec", &script]).run().succeeds();
    let pairs = shown.stdout.lines().filter_map(|line| line.split_once('='));
    pairs.map(|(a, b)| (a.to_owned(), b.to_owned())).collect()
}

#[test]
fn first_port_and_share_are_exported_and_listed() {
    let env = env_after("gpudibs run --ports 2 --gpu-mem 25% --");
    let (port, _) = env["GPUDIBS_PORTS"].split_once(',').unwrap();
    assert_eq!(PORTS.map(|name| &env[name]), [port; 2]);
    assert_eq!(env[JAX], QUARTER);
    let option = format!("per_process_memory_fraction:{QUARTER}");
    assert_eq!(env[TORCH], option);
    assert_eq!((env.get(OLDER_JAX), env.get(OLDER_TORCH)), (None, None));
    assert_eq!(
        env[EXPORTS],
        format!("MASTER_PORT={port},PET_MASTER_PORT={port},{JAX}={QUARTER},{TORCH}={option}")
    );
}

#[test]
fn lease_without_port_or_share_exports_nothing() {
    let env = env_after("gpudibs run --");
    for name in PORTS.into_iter().chain([JAX, TORCH, EXPORTS]) {
        assert_eq!(env.get(name), None, "{name}");
    }
}

#[test]
fn callers_values_stay_through_nested_leases() {
    let run = "gpudibs run --within none --ports 1 --gpu-mem 25% --";
    let env = env_after(&format!("MASTER_PORT=29500 {JAX}= {TORCH}=a:1 {run} {run}"));
    assert_eq!((&*env["MASTER_PORT"], &*env[JAX]), ("29500", ""));
    assert_eq!(env[TORCH], "a:1");
    let port = &env["GPUDIBS_PORTS"];
    assert_eq!(env[EXPORTS], format!("PET_MASTER_PORT={port}"));
}

#[test]
fn value_changed_under_a_lease_is_the_callers() {
    let env = env_after(&format!(
        "gpudibs run --ports 1 --gpu-mem 50% -- env MASTER_PORT=1234 PET_MASTER_PORT=1235 {JAX}=0.1 \
         gpudibs run --within none --ports 1 --"
    ));
    assert_eq!(PORTS.map(|name| &env[name]), ["1234", "1235"]);
    assert_eq!(env[JAX], "0.1");
    assert_eq!(env[EXPORTS], format!("{TORCH}="));
}

#[test]
fn framework_never_gets_both_of_its_names() {
    let run = "gpudibs run --gpu-mem 25% --";
    for (name, older) in [(JAX, OLDER_JAX), (TORCH, OLDER_TORCH)] {
        for outer in ["", run] {
            let env = env_after(&format!("{outer} env {older}=.1 {run}"));
            assert_eq!(env[older], ".1");
            assert_eq!(env.get(name).map_or("", String::as_str), "");
        }
        assert!(env_after(&format!("{older}= {run}"))[name].ends_with(QUARTER));
    }
}

#[test]
fn inner_or_later_lease_replaces_what_the_first_exported() {
    let first = "--ports 2 --gpu-mem 50%";
    let second = "--ports 1 --gpu-mem 25%";
    let sibling = "sh -c 'gpudibs acquire -g 0 --ports 1 --owner $$ >&2; \"$@\"' sh";
    let first_port = &env_after(&format!("gpudibs run {first} --"))["MASTER_PORT"];
    for command in [
        format!("gpudibs run {first} -- {sibling} gpudibs run {second} --"),
        format!(
            "gpudibs run {first} -- gpudibs run --within none -g 0 -- \
             gpudibs run --within none {second} --"
        ),
        format!(
            r#"eval "$(gpudibs acquire --owner $$ {first})"; gpudibs run --within none {second} --"#
        ),
    ] {
        let env = env_after(&command);
        assert_ne!(&env["GPUDIBS_PORTS"], first_port, "{command}");
        assert_eq!(PORTS.map(|name| &env[name]), [&env["GPUDIBS_PORTS"]; 2]);
        let fraction = &env["GPUDIBS_GPU_MEM_FRACTION"];
        assert!(fraction.parse::<f64>().unwrap() < 0.25, "{command}");
        assert_eq!(&env[JAX], fraction, "{command}");
        assert!(env[TORCH].ends_with(fraction), "{command}");
    }
}

#[test]
fn inner_lease_with_no_port_keeps_that_of_its_outer_one() {
    let env = env_after("gpudibs run --ports 1 -- gpudibs run -- gpudibs run --");
    assert_eq!(PORTS.map(|name| &env[name]), [&env["GPUDIBS_PORTS"]; 2]);
}

#[test]
fn lease_that_can_only_set_variables_puts_the_defaults_back() {
    let env = env_after(
        "gpudibs run --ports 1 --gpu-mem 50% -- gpudibs acquire --within none --owner $$ --format env; :",
    );
    assert_eq!(PORTS.map(|name| &env[name]), ["29500"; 2]);
    assert_eq!([&env[JAX], &env[TORCH]], [""; 2]);
}

#[test]
fn changes_unset_what_only_undoes_an_earlier_lease() {
    let mut grant = gpudibs::Grant::default();
    grant.gpu_mem_fraction = Some(0.25);
    let cases = [
        ("MASTER_PORT", "29500", None),
        ("GPUDIBS_PORTS", "", None),
        (JAX, "0.25", Some("0.25")),
        ("GPUDIBS_UUIDS", "", Some("")),
        ("CUDA_VISIBLE_DEVICES", "", Some("")),
    ];
    grant.env = Vec::from(cases.map(|(name, value, _)| (name.into(), value.into())));
    let changes = Vec::from_iter(grant.env_changes());
    assert_eq!(changes, cases.map(|(name, _, change)| (name, change)));

    grant.ports = vec![29500];
    assert_eq!(grant.env_changes().next().unwrap().1, Some("29500"));
}

#[test]
fn rank_that_takes_a_lease_keeps_the_port_of_its_launcher() {
    let launcher = "gpudibs run -g 2 --ports 1 --";
    let port = &env_after(launcher)["MASTER_PORT"];
    for keys in ["", "--ports 1"] {
        let env = env_after(&format!(
            "{launcher} env WORLD_SIZE=2 gpudibs run {keys} --"
        ));
        assert_eq!(&env["MASTER_PORT"], port);
    }
}

#[test]
fn mask_that_a_release_emptied_hides_only_what_the_first_mask_hid() {
    let env = env_after(
        r#"export CUDA_VISIBLE_DEVICES=4,5,6
        eval "$(gpudibs acquire --owner $$)"; gpudibs release
        unset GPUDIBS_LEASE; CUDA_VISIBLE_DEVICES= GPUDIBS_UUIDS= gpudibs run -g all --"#,
    );
    assert_eq!(env["CUDA_VISIBLE_DEVICES"], "4,5,6");
}
