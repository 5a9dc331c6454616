//! Quotas, priorities and stopping.

use super::world::World;
use crate::ErrorKind;
use crate::ledger::LeaseId;
use crate::policy;

const TWO_QUEUES: &str = "queues.a.quota = 4\nqueues.b.quota = 4\n";

fn three_pairs(config: &str) -> (World, [LeaseId; 3]) {
    let mut world = World::new("dgx-h100", config);
    world.ask(9, "gpus=2");
    let pairs = [-1, 0, 1].map(|priority| {
        world.ask(
            1,
            &format!("gpus=2 preemptible requeue priority={priority}"),
        )
    });
    (world, pairs)
}

#[test]
fn only_as_many_as_needed_are_evicted_and_none_in_vain() {
    for (gpus, victims) in [(2, 1), (3, 2), (5, 0)] {
        let (mut world, pairs) = three_pairs("");
        world.ask(2, &format!("gpus={gpus} priority=1"));
        world.pass(10_000);
        assert_eq!(world.stopping(), pairs[..victims], "{gpus}");
    }
}

#[test]
fn victim_that_is_not_needed_after_all_is_spared() {
    let mut world = World::new("dgx-h100", "");
    let [_, large] =
        ["gpus=1 priority=-1", "gpus=7"].map(|keys| world.ask(1, &format!("{keys} preemptible")));
    world.ask(2, "gpus=4 priority=1");
    assert_eq!(world.stopping(), [large]);
}

#[test]
fn requeued_victim_does_not_take_back_the_room() {
    for order in ["fair", "fifo", "best-effort"] {
        let (mut world, pairs) = three_pairs(&format!("order = '{order}'"));
        let urgent = world.ask(2, "gpus=3 priority=1");
        world.requeue(pairs[0]);
        assert_eq!(world.waiting(), [pairs[0], urgent], "{order}");
        world.requeue(pairs[1]);
        assert_eq!(world.waiting(), pairs[..2], "{order}");
        world.release(urgent);
        assert!(world.is_held(pairs[0]) && world.ledger.get(pairs[0]).unwrap().attempt == 2);
    }
}

#[test]
fn victim_past_its_grace_stays_charged_and_another_is_taken() {
    let (mut world, pairs) = three_pairs("");
    let urgent = world.ask(2, "gpus=2 priority=1");
    world.pass(30_000);
    assert_eq!(world.stopping(), pairs[..1]);
    world.pass(2000);
    assert!(world.stopping() == pairs[..2] && world.is_waiting(urgent));
}

#[test]
fn lingering_memory_is_no_reason_for_another_victim() {
    let (mut world, pairs) = three_pairs("");
    world.ask(2, "gpus=2 priority=1");
    world.use_without_lease(world.gpus(pairs[0])[0], 20);
    world.kill(pairs[0]);
    world.pass(1000);
    assert_eq!(world.stopping(), []);
}

#[test]
fn queue_borrows_what_is_idle_within_the_limits() {
    for (limit, most) in [
        ("", 8),
        ("queues.a.borrow-limit = 1", 5),
        ("queues.b.lend-limit = 1", 5),
    ] {
        let mut world = World::new("dgx-h100", &format!("{TWO_QUEUES}{limit}"));
        let too_many = world.try_ask(1, &format!("queue=a gpus={}", most + 1));
        assert_eq!(too_many.unwrap_err().kind(), ErrorKind::Impossible);
        (0..9).for_each(|_| _ = world.ask(1, "queue=a"));
        assert_eq!(world.ledger.holders().count(), most, "{limit}");
    }
}

#[test]
fn lender_gets_back_only_what_was_borrowed() {
    let mut world = World::new("dgx-h100", TWO_QUEUES);
    let borrowers = [1; 8].map(|uid| world.ask(uid, "queue=a preemptible requeue priority=9"));
    let [lender, greedy] =
        ["gpus=4", "gpus=1"].map(|keys| world.ask(2, &format!("queue=b {keys}")));
    assert_eq!(world.stopping(), borrowers[4..]);
    borrowers[4..].iter().for_each(|&id| world.requeue(id));
    assert!(world.is_held(lender) && world.is_waiting(greedy) && world.stopping().is_empty());
}

#[test]
fn waiter_at_its_limit_holds_up_only_its_own_user() {
    let mut world = World::new("dgx-h100", "max-gpus-per-user = 4");
    world.ask(1, "gpus=2");
    let large = world.ask_and_wait(1, "gpus=4");
    let small = world.ask(1, "gpus=1");
    world.ask(2, "gpus=4");
    world.ask(3, "gpus=2");
    assert_eq!(world.waiting(), [large, small]);
}

#[test]
fn share_counts_as_its_fraction_of_a_gpu() {
    let mut world = World::new("dgx-h100", "max-gpus-per-user = 1");
    (0..5).for_each(|_| _ = world.ask(1, "gpu-mem=25%"));
    assert_eq!(world.waiting().len(), 1);
}

#[test]
fn small_requests_do_not_starve_one_that_their_queues_quota_covers() {
    let mut world = World::new("dgx-h100", TWO_QUEUES);
    world.ask(2, "queue=b gpus=4");
    let first = world.ask(1, "queue=a");
    let large = world.ask_and_wait(1, "queue=a gpus=4");
    let small = world.ask(1, "queue=a");
    world.release(first);
    assert!(world.is_held(large) && world.is_waiting(small));
}

#[test]
fn time_limit_counts_held_time_over_all_attempts() {
    let mut world = World::new("dgx-h100", "");
    let job = world.ask(1, "gpus=8 requeue time-limit=10");
    world.pass(6000);
    policy::suspend(&mut world.ledger, &[job], world.now).unwrap();
    world.requeue(job);
    world.pass(100_000);
    policy::resume(&mut world.ledger, &[job], world.now).unwrap();
    world.settle(None);
    world.pass(3999);
    assert_eq!((world.is_held(job), world.stopping()), (true, vec![]));
    world.pass(1);
    assert_eq!(world.stopping(), [job]);
    assert!(
        world
            .ledger
            .get(job)
            .unwrap()
            .why_no_requeue(&world.ledger, world.now)
            .is_some()
    );
}

#[test]
fn suspended_request_holds_nothing_and_keeps_its_place() {
    let mut world = World::new("dgx-h100", "");
    let holder = world.ask(1, "gpus=1");
    let [parked, small, later] = ["gpus=8", "gpus=7", "gpus=8"].map(|keys| world.ask(1, keys));
    assert!(policy::suspend(&mut world.ledger.clone(), &[holder], world.now).is_err());
    policy::suspend(&mut world.ledger, &[parked], world.now).unwrap();
    world.settle(None);
    assert!(world.is_held(small));
    policy::resume(&mut world.ledger, &[parked], world.now).unwrap();
    [holder, small].into_iter().for_each(|id| world.release(id));
    assert_eq!(world.waiting(), [later]);
}

#[test]
fn victims_of_one_app_do_not_let_each_other_back_in() {
    let mut world = World::new("dgx-h100", "");
    let victims = [1; 2].map(|uid| world.ask(uid, "gpus=4 app=a preemptible requeue"));
    let urgent = world.ask(2, "gpus=8 priority=1");
    victims.into_iter().for_each(|id| world.requeue(id));
    assert!(world.is_held(urgent));
}

#[test]
fn what_one_victim_frees_serves_every_request_that_it_has_room_for() {
    for (requests, victims) in [(4, 1), (5, 2)] {
        let mut world = World::new("dgx-h100", "");
        let halves = [1; 2].map(|uid| world.ask(uid, "gpus=4 preemptible requeue"));
        let urgent: Vec<_> = (0..requests).map(|_| world.ask(2, "priority=1")).collect();
        assert_eq!(world.stopping(), halves[2 - victims..], "{requests}");
        world.stopping().iter().for_each(|&id| world.requeue(id));
        assert!(urgent.iter().all(|&id| world.is_held(id)));
    }
}

#[test]
fn member_that_is_stopping_already_counts_once_when_its_gang_is_evicted() {
    let mut world = World::new("dgx-h100", "");
    world.ask(1, "app=a gang=w:members=2,gpus=4 preemptible");
    world.ask(1, "app=a group=w time-limit=1");
    world.ask(1, "app=a group=w");
    world.pass(1000);
    world.ask(2, "gpus=8 priority=1");
    assert_eq!(world.stopping().len(), 3);
}

#[test]
fn request_may_evict_in_its_own_queue_and_take_back_a_loan_at_once() {
    for (gpus, victims) in [(4, 3), (5, 0)] {
        let mut world = World::new("dgx-h100", TWO_QUEUES);
        (0..6).for_each(|_| _ = world.ask(1, "queue=a preemptible"));
        world.ask(2, "queue=b gpus=2 preemptible");
        world.ask(2, &format!("queue=b gpus={gpus} priority=1"));
        assert_eq!(world.stopping().len(), victims, "{gpus}");
    }
}

#[test]
fn waiter_for_a_loan_keeps_nothing_of_a_quota_that_is_not_lent() {
    for (own, other) in [(4, 2), (2, 3)] {
        let config = format!(
            "[queues]\na.quota = {other}\nc.quota = {other}\nb = {{ quota = {own}, lend-limit = 0 }}"
        );
        let mut world = World::new("dgx-h100", &config);
        world.ask(1, &format!("queue=a gpus={}", 2 * other));
        let lender = world.ask(2, &format!("queue=c gpus={other}"));
        world.ask(3, &format!("queue=b gpus={own}"));
        assert_eq!(world.waiting(), [lender], "{own}");
    }
}

#[test]
fn stream_of_borrowers_does_not_starve_a_lender_while_unlent_gpus_idle() {
    let config = "[queues]\na.quota = 2\nc.quota = 2\nb = { quota = 4, lend-limit = 0 }";
    let mut world = World::new("dgx-h100", config);
    let borrowers = [1; 4].map(|uid| world.ask(uid, "queue=a"));
    let lender = world.ask_and_wait(2, "queue=c gpus=2");
    for &borrower in &borrowers[..2] {
        world.ask(1, "queue=a");
        world.release(borrower);
    }
    assert!(world.is_held(lender));
}

#[test]
fn suspended_preemptor_loses_its_lead() {
    let mut world = World::new("dgx-h100", "");
    let victim = world.ask(1, "gpus=8 preemptible");
    let parked = world.ask(2, "gpus=8 priority=1");
    policy::suspend(&mut world.ledger, &[parked], world.now).unwrap();
    world.release(victim);
    let [holder, urgent] = [3; 2].map(|uid| world.ask(uid, "gpus=8 priority=2"));
    policy::resume(&mut world.ledger, &[parked], world.now).unwrap();
    world.release(holder);
    assert!(world.is_held(urgent));
}

#[test]
fn reason_tells_a_full_host_from_a_full_quota_and_names_the_holders() {
    let config = "max-gpus-per-user = 4\nqueues.a.quota = 4\nqueues.b.quota = 4";
    let mut world = World::new("dgx-h100", config);
    let holders =
        [(1, "queue=a gpus=4"), (2, "queue=b gpus=4")].map(|(uid, keys)| world.ask(uid, keys));
    for (uid, why, in_the_way) in [(1, "waiting for quota", 1), (3, "0 free", 2)] {
        let waiter = world.ask(uid, "queue=a");
        let status = world.status(waiter);
        assert!(status.reason.unwrap().contains(why), "{why}");
        assert_eq!(status.obstacles.len(), in_the_way);
        assert!(status.obstacles[0].contains(&holders[0].to_string()));
    }
}

#[test]
fn two_queues_that_want_the_same_cpus_do_not_evict_each_other_for_ever() {
    let mut world = World::new("dgx-h100", &format!("capacity.cpus = 1\n{TWO_QUEUES}"));
    for size in ["gpus=1", "gpus=5 priority=1"] {
        for queue in ["a", "b"] {
            world.ask(
                1,
                &format!("{size} queue={queue} cpus=1 preemptible requeue"),
            );
        }
    }
    assert_eq!(world.stopping(), []);
}

#[test]
fn request_that_would_borrow_evicts_in_its_queue_while_no_other_is_owed() {
    let mut world = World::new("dgx-h100", TWO_QUEUES);
    let victim = world.ask(1, "queue=a preemptible");
    world.ask(1, "queue=a gpus=8 priority=1 preemptible");
    assert_eq!(world.stopping(), [victim]);
}
