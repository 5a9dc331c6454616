//! Giving some devices back, and getting the last ones again.

use crate::*;

#[test]
fn waiter_gets_the_devices_that_a_holder_gives_back() {
    let pool = TestPool::new();
    let library = pool.open();
    let lease = acquire(&library, "gpus=8 name=big");
    let waiter = pool.waiter("-g 2");
    let after = library.release_devices("big", "2,3").unwrap();
    assert_eq!((after.devices.len(), after.charged_gpus), (6, 6.0));
    assert_eq!(waiter.indices(), [2, 3]);

    lease.info().unwrap();
    assert_eq!(indices(&lease), [0, 1, 4, 5, 6, 7]);
    let mask = ("CUDA_VISIBLE_DEVICES".to_owned(), "0,1,4,5,6,7".to_owned());
    assert!(lease.grant().unwrap().env.contains(&mask));
    let again = library.release_devices("big", "1,2");
    assert_refused(again, ErrorKind::InvalidRequest, "does not have GPU 2");
    assert_eq!(lease.info().unwrap().devices.len(), 6);
}

#[test]
fn history_charges_each_device_once() {
    let pool = TestPool::new();
    let library = pool.open();
    let lease = acquire(&library, "gpus=4 gpu-mem=50% name=big");
    library.release_devices("big", "0").unwrap();
    lease.release().unwrap();
    let history = library.history(None).unwrap();
    let events = history.events.iter().map(|it| (it.partial, it.gpus));
    let expected = [(false, 2.0), (true, 0.5), (false, 1.5)];
    assert!(
        events
            .zip(expected)
            .filter(|(a, b)| a.0 == b.0 && (a.1 - b.1).abs() < 0.01)
            .count()
            == 3,
        "{history:#?}"
    );
    assert_eq!(history.users[0].leases, 1);
    let shown = pool.run("history").succeeds().stdout;
    assert_eq!(shown.matches("the lease goes on").count(), 1, "{shown}");
}

#[test]
fn devices_that_an_inner_lease_has_or_needs_stay() {
    let pool = TestPool::new();
    let library = pool.open();
    let _outer = acquire(&library, "devices=0-3 name=outer");
    let mut inner = pool.holder("--within outer --devices 0,1");
    let refusal = library.release_devices("outer", "1,2");
    assert_refused(refusal, ErrorKind::InUse, "has GPU 1");

    let waiter = pool.waiter("--within outer -g 3");
    let refusal = library.release_devices("outer", "2,3");
    assert_refused(refusal, ErrorKind::InUse, "waits for GPU 2");
    library.release_devices("outer", "2").unwrap();
    inner.finish();
    assert_eq!(waiter.indices(), [0, 1, 3]);
}

#[test]
fn restart_asks_for_all_its_devices_again() {
    let pool = TestPool::new();
    let library = pool.open();
    let keys = "gpus=4 name=service restart-window=1h";
    let first = acquire(&library, keys);
    library.release_devices("service", "3").unwrap();
    let _other = acquire(&library, "devices=3");
    first.detach().unwrap();
    let second = library.acquire(&request(keys), Some(DEADLINE)).unwrap();
    assert!(indices(&second).len() == 4 && !indices(&second).contains(&3));
}

#[test]
fn request_prefers_its_users_last_gpus_where_all_else_is_equal() {
    let pool = TestPool::new();
    let library = pool.open();
    drop(acquire(&library, "devices=5,6"));
    assert_eq!(indices(&acquire(&library, "gpus=2")), [5, 6]);
    assert_eq!(indices(&acquire(&library, "gpus=3")), [4, 5, 6]);
    assert_eq!(indices(&acquire(&library, "prefer=2")), [2]);
    assert_eq!(indices(&acquire(&library, "")), [2]);

    // The bridges join 0 to 2, and 1 to 3.
    let pool = TestPool::simulating("rtx-3090-x4");
    let library = pool.open();
    drop(acquire(&library, "devices=2,3"));
    assert_eq!(indices(&acquire(&library, "gpus=2")), [0, 2]);
}

#[test_with::root()]
#[test]
fn each_user_has_their_own_last_gpus() {
    let pool = TestPool::new();
    let library = pool.open();
    for keys in ["user=ana devices=5", "user=bo devices=5,7"] {
        drop(acquire(&library, keys));
    }
    for (keys, expected) in [("user=ana", 5), ("user=cy", 0)] {
        assert_eq!(indices(&acquire(&library, keys)), [expected]);
    }
}
