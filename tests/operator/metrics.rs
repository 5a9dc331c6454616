//! `metrics`.

use crate::common::*;
use crate::*;

/// Passes the metrics through Prometheus's own parser and linter.
#[track_caller]
pub fn assert_promtool_accepts(pool: &TestPool) {
    pool.write("page.prom", pool.run("metrics").succeeds().stdout);
    let check = "promtool check metrics < page.prom";
    pool.command("sh").args(["-c", check]).run().succeeds();
}

#[test_with::executable(promtool)]
#[test]
fn figures_are_those_of_the_pool() {
    let pool = TestPool::editable("a100-mig");
    assert_promtool_accepts(&pool);
    let _whole = pool.holder("--devices 1");
    let share = pool.holder("--devices 2 --gpu-mem 20G");
    let _waiters = [pool.waiter("-g 2"), pool.waiter("-g 3")];
    load(&pool, 1, 0, &[]);
    load(&pool, 2, 75, &[(share.command_pid(), 30)]);
    pool.run("drain 3").succeeds();

    let (page, status) = (printed(&pool, "metrics"), pool.status());
    let gpu = |index: usize| format!(r#"gpu="{index}",uuid="{}""#, status.uuids()[index]);
    let mine = format!(r#"{{user="{}",queue="default"}}"#, me());
    for sample in [
        format!("held_gpus{mine} 1.25"),
        format!("idle_gpus{mine} 1"),
        format!("leases_over_booking{mine} 1"),
        format!("waiting_requests{mine} 2"),
        format!("waiting_gpus{mine} 5"),
        format!("device_utilization_ratio{{{}}} 0.75", gpu(2)),
        format!("device_memory_booked_bytes{{{}}} {}", gpu(2), 20 * GIB),
        format!("device_memory_used_bytes{{{}}} {}", gpu(2), 30 * GIB),
        format!(r#"device_state{{{},state="drained"}} 1"#, gpu(3)),
        format!(r#"device_state{{{},state="free"}} 0"#, gpu(3)),
        r#"leases{state="held"} 2"#.to_owned(),
        "warnings 0".to_owned(),
    ] {
        assert_has(&page, &format!("\ngpudibs_{sample}\n"));
    }
    assert_promtool_accepts(&pool);
}

#[test_with::executable(promtool)]
#[test]
fn trouble_with_the_driver_and_the_config_is_counted() {
    let pool = TestPool::editable("rtx-3090-x4");
    let _holder = pool.holder("");
    pool.write("machine.json", "{");
    pool.write_config("order = [");
    assert_has(&printed(&pool, "metrics"), "\ngpudibs_warnings 2\n");
    assert_promtool_accepts(&pool);
}

#[test]
fn waiting_gang_wants_the_gpus_of_its_members() {
    let pool = TestPool::new();
    let _holder = pool.holder("-g 4");
    let _gang = pool.waiter("-g 1 --gang w:members=3,gpus=2");
    assert_has(&printed(&pool, "status"), "wants 7");
    let sample = format!("waiting_gpus{{user=\"{}\",queue=\"default\"}} 7\n", me());
    assert_has(&printed(&pool, "metrics"), &sample);
}

#[test]
fn requeued_members_are_counted_once_with_their_launcher() {
    let pool = TestPool::new();
    let _launcher = pool.holder("--app a --gang w:members=1,gpus=8 --preemptible --requeue");
    let _member = pool.holder("--app a --group w --requeue");
    let urgent = pool.job("--priority 1");
    urgent.wait_started();
    pool.wait_status("both to queue", |it| it.leases_in("waiting").len() == 2);
    let sample = format!("waiting_gpus{{user=\"{}\",queue=\"default\"}} 8\n", me());
    assert_has(&printed(&pool, "metrics"), &sample);
}
