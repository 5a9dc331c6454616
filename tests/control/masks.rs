//! What a shell sees after `release`.

use super::*;

const PRELUDE: &str = r#"
    take() { eval "$(gpudibs acquire --owner $$ "$@")"; }
    give() { eval "$(gpudibs release --format sh "$@")"; }
    show() { echo "[${CUDA_VISIBLE_DEVICES-unset}]"; }
    allowed() { gpudibs run -q -g all --no-wait -- printenv CUDA_VISIBLE_DEVICES; }
"#;

#[track_caller]
fn shows(pool: &TestPool, text: &str, expected: &str) -> Finished {
    let ended = script(pool, &format!("{PRELUDE}{text}")).succeeds();
    let lines = Vec::from_iter(ended.stdout.lines()).join(" ");
    assert_eq!(lines, expected, "{}", ended.stderr);
    ended
}

#[test]
fn release_hides_the_gpus_and_later_requests_are_allowed_what_they_were() {
    let pool = TestPool::new();
    let text = "take -g 2; give; show; allowed; take --devices 5; show; give; show; allowed";
    let all = "0,1,2,3,4,5,6,7";
    let ended = shows(&pool, text, &format!("[] {all} [5] [] {all}"));
    assert_eq!(ended.stderr, "");
    let masked = format!("export CUDA_VISIBLE_DEVICES=4,5,6; {text}");
    shows(&pool, &masked, "[] 4,5,6 [5] [] 4,5,6");
}

#[test]
fn release_takes_back_every_variable_of_the_lease() {
    let text = "env > before; take --gpu-mem 10G --ports 1 --app a; give; env | grep -vxFf before | cut -d= -f1 | sort";
    let left = "CUDA_VISIBLE_DEVICES GPUDIBS_OUTER_DEVICES GPUDIBS_UUIDS";
    shows(&TestPool::new(), text, left);
}

#[test]
fn a_plain_release_says_what_to_type_and_that_works() {
    let ended = shows(
        &TestPool::new(),
        "take --devices 3; gpudibs release; show; give; show",
        "[3] []",
    );
    ended
        .says("CUDA_VISIBLE_DEVICES is stale")
        .says(r#"eval "$(gpudibs release --format sh)""#);
}

#[test]
fn the_mask_of_a_lease_whose_time_is_up_can_be_hidden() {
    let text = r#"eval "$(gpudibs acquire --devices 3 --for 100ms)"
        gpudibs run -q --within none --devices 3 -- true; give; show"#;
    shows(&TestPool::new(), text, "[]").says("has already ended");
}

#[test]
fn releasing_another_lease_leaves_the_shell_as_it_is() {
    let (pool, elsewhere) = (TestPool::new(), TestPool::new());
    let [first, second] = [&pool, &elsewhere].map(|it| acquire(it, "--devices 0 --for 10m"));
    let dir = elsewhere.dir();
    let text = format!(
        "take --devices 3; give {first}; show; give --dir {} {second}; show",
        dir.display()
    );
    assert_eq!(shows(&pool, &text, "[3] [3]").stderr, "");
    assert_eq!(elsewhere.status().leases().len(), 0);

    let lease = acquire(&pool, "--for 10m");
    shows(&pool, &format!("give {lease}; show"), "[unset]");
}

#[test]
fn releasing_an_inner_lease_puts_the_shell_back_under_the_outer_one() {
    let pool = TestPool::new();
    let text =
        "env > before; take --devices 3 --ports 1; show; give; env | grep -vxFf before || true
        show; take --devices 2; gpudibs release; give; allowed";
    let mut outer = pool.gpudibs("run --devices 2,3 --ports 1 -- sh -ec");
    let ended = outer.arg(format!("{PRELUDE}{text}")).run().succeeds();
    assert_eq!(ended.stdout, "[3]\n[2,3]\n2,3\n");
    assert!(!ended.stderr.contains("warning"), "{}", ended.stderr);
    ended.says("To go back to lease");
}

#[test]
fn a_lease_that_lingers_for_an_inner_one_is_hidden_too() {
    let pool = TestPool::new();
    let text = "take --devices 2,3; gpudibs acquire --for 10m > /dev/null; give; show";
    shows(&pool, text, "[]").says("will end when");
    let inner = pool.status().leases()[1]["id"].clone();
    pool.run(&format!("release {}", inner.as_str().unwrap()))
        .succeeds();
}

#[test]
fn a_second_acquire_warns_and_two_releases_give_both_back() {
    let pool = TestPool::new();
    let text = "take --devices 0-3; echo $GPUDIBS_LEASE > first; take --devices 4,5; show
        give; show; give; show; allowed";
    let ended = shows(&pool, text, "[4,5] [0,1,2,3] [] 0,1,2,3,4,5,6,7");
    let first = std::fs::read_to_string(pool.path("first")).unwrap();
    ended
        .says(&format!("still holds lease {} (GPUs 0-3)", first.trim()))
        .says(&format!("gpudibs release {first}"));
}

#[test]
fn an_earlier_lease_that_has_ended_does_not_come_back() {
    let text =
        "take --devices 0; first=$GPUDIBS_LEASE; take --devices 1; give $first; show; give; show";
    shows(&TestPool::new(), text, "[1] []");
}

#[test]
fn a_partial_release_prints_the_smaller_mask() {
    let pool = TestPool::new();
    let text = "take --devices 3,1,2,0; give --devices 2,3; show; allowed
        gpudibs run --within none --devices 2,3 --no-wait -- true; give; allowed";
    shows(&pool, text, "[1,0] 1,0 0,1,2,3,4,5,6,7").says("now has GPUs 0-1");

    let uuid = pool.status().uuids()[1].to_owned();
    let by_uuid = "take --devices 0-2 --export-uuids; give --devices 0 --devices 2; show";
    shows(&pool, by_uuid, &format!("[{uuid}]"));
}

#[test]
fn what_a_plain_partial_release_says_to_type_keeps_the_rest() {
    let text = r#"take --devices 0-3; eval "$(gpudibs release --devices 2,3 2>&1 | tail -n 1)"; show; allowed"#;
    shows(&TestPool::new(), text, "[0,1] 0,1");
}

#[test]
fn a_release_that_fails_stops_a_script_and_changes_nothing() {
    let pool = TestPool::new();
    let job = pool.holder("--devices 7");
    for (flags, code) in [
        ("--devices 5", 2),
        ("--devices ''", 2),
        ("--devices 0 a b", 2),
        ("--devices 0 --force", 2),
        ("--nonsense", 2),
        (&job.lease(), 125),
    ] {
        let text = format!("{PRELUDE} take --devices 0,1; trap 'show; allowed' EXIT; give {flags}");
        assert_eq!(script(&pool, &text).exits(code).stdout, "[0,1]\n0,1\n");
    }
}

#[test]
fn saved_values_stay_text_and_a_damaged_list_is_ignored() {
    let pool = TestPool::new();
    let text = r#"export GPUDIBS_APP="it's \$(touch ran)"; take --app b; give; echo "$GPUDIBS_APP"
        take; export GPUDIBS_PREVIOUS="[[\"$GPUDIBS_LEASE\",{\"a;touch ran;b\":null}]]"; give; show"#;
    shows(&pool, text, "it's $(touch ran) []");
    assert!(!pool.path("ran").exists());
}
