// Scenarios for gpudibs.hpp on a simulated dgx-h100. The argument names the one to run.

#include <gpudibs.hpp> // first, to show that it stands alone

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <thread>

using namespace gpudibs;
using namespace std::chrono_literals;
using namespace std::string_literals;

#define CHECK(...) check(static_cast<bool>(__VA_ARGS__), __LINE__, #__VA_ARGS__)
#define FAILS(status, text, ...) fails(Status::status, text, __LINE__, [&] { (void)(__VA_ARGS__); })
#define SCENARIO(name)                                                                             \
    static void name();                                                                            \
    static const bool name##_listed = scenarios.emplace(#name, name).second;                       \
    static void name()

static std::map<std::string, void (*)()> scenarios;

static void check(bool passed, int line, const char *what) {
    if (passed) return;
    std::fprintf(stderr, "%s:%d: %s\n", __FILE__, line, what);
    std::exit(1);
}

template <class F> static void fails(Status status, const char *text, int line, F action) {
    try {
        action();
    } catch (const Error &error) {
        check(error.status() == status, line, status_name(error.status()).c_str());
        return check(std::string(error.what()).find(text) != std::string::npos, line, error.what());
    }
    check(false, line, "nothing was thrown");
}

static_assert(!std::is_copy_constructible_v<Lease> && std::is_nothrow_move_constructible_v<Lease>);
static_assert(!std::is_constructible_v<Value, double>, "1.5 GPUs must not become 1");
static_assert(Duration(1ns).timeout() == 1 && Duration(1.5s).timeout() == 1500);
static_assert(Duration(-1ms).timeout() == 0 && Duration(std::chrono::hours::min()).timeout() == 0);
static_assert(Duration(std::chrono::hours::max()).timeout() == GPUDIBS_WAIT_FOREVER);

SCENARIO(lease_is_released_by_scope_exception_and_assignment) {
    Pool pool;
    try {
        Lease all = pool.acquire(Request().gpus("all"));
        CHECK(all.devices().size() == 8 && !pool.try_acquire());
        throw 1;
    } catch (int) {
    }
    CHECK(pool.snapshot().leases.empty());
    Lease lease = pool.acquire();
    const std::string first = lease.id();
    lease = pool.acquire();
    CHECK(pool.snapshot().leases.size() == 1 && lease.id() != first);
    lease.release();
    lease.release();
    CHECK(lease.info().state == LeaseState::Ended);
}

SCENARIO(moved_from_objects_hold_nothing_and_do_not_crash) {
    Pool old_pool;
    Lease old_lease = old_pool.acquire();
    const Pool pool = std::move(old_pool);
    const Lease lease = std::move(old_lease);
    CHECK(old_lease.id().empty() && old_lease.devices().empty() && old_pool.dir().empty());
    FAILS(InvalidArgument, "lease", old_lease.release());
    FAILS(InvalidArgument, "cancel", old_lease.cancel());
    FAILS(InvalidArgument, "pool", old_pool.acquire());
    CHECK(pool.snapshot().leases.at(0).id == lease.id());
}

SCENARIO(results_outlive_their_lease_and_pool) {
    const Device device = Pool().acquire(Request().devices("5")).devices().at(0);
    const Lease lease = Pool().acquire(Request().devices("5").note("résumé 🚀"));
    const Snapshot now = Pool().snapshot();
    CHECK(device.index == 5 && device.ordinal == 5 && device.memory_total > 0);
    CHECK(lease.env().at("CUDA_VISIBLE_DEVICES") == "5" && lease.attempt() == 1);
    const DeviceStatus &held = now.devices.at(5);
    CHECK(held.uuid == device.uuid && held.name == device.name && held.index == 5);
    CHECK(held.state == DeviceState::Held && held.leases == std::vector{lease.id()});
    const LeaseStatus &holder = now.leases.at(0);
    CHECK(holder.pid == getpid() && holder.note == "résumé 🚀" && holder.state_name == "held");
    CHECK(holder.devices == std::vector{device.uuid} && !holder.position && !holder.reason);
    CHECK(std::chrono::abs(std::chrono::system_clock::now() - holder.since) < 1h);
    CHECK(now.simulated == "dgx-h100" && now.json.find(lease.id()) != std::string::npos);
}

SCENARIO(every_key_reaches_the_library) {
    Pool pool;
    const Request base = Request().model("h100").ignore_unmanaged().min_gpu_mem("40G");
    CHECK(pool.acquire(Request(base).prefer("6")).devices().at(0).index == 6);
    const Lease outer = pool.acquire(Request(base).gpus(2u).min_gpu_mem(1ull << 30).export_uuids());
    CHECK(outer.env().at("CUDA_VISIBLE_DEVICES") == outer.env().at("GPUDIBS_UUIDS"));
    CHECK(pool.acquire(Request().within(outer.id())).within() == outer.id());
    CHECK(pool.acquire(Request().set("gpus", "3"s)).devices().size() == 3);
    FAILS(Impossible, "", pool.acquire(Request().model("a100")));
    FAILS(Impossible, "", pool.try_acquire(Request().min_gpu_mem(1ull << 40)));
}

SCENARIO(bad_input_throws_and_takes_nothing) {
    Pool pool;
    FAILS(InvalidRequest, "gpus", pool.submit(Request().set("gpsu", 1)));
    FAILS(InvalidRequest, "-1", pool.submit(Request().gpus(-1)));
    FAILS(InvalidArgument, "NUL", Request().devices("0\0,1"s));
    FAILS(InvalidArgument, "UTF-8", pool.submit(Request().note("\xff")));
    FAILS(InvalidRequest, "colour", Pool(Options().set("colour", "red")));
    FAILS(InvalidRequest, "soon", parse_duration("soon"));
    CHECK(pool.snapshot().leases.empty());
}

SCENARIO(timeouts_end_and_a_pending_lease_keeps_its_place) {
    Pool pool;
    const Lease all = pool.acquire(Request().gpus(8), 24h * 365 * 1000);
    FAILS(Busy, "held by", pool.acquire({}, 5ms));
    FAILS(Busy, "held by", pool.acquire({}, -1ms));
    const Lease waiter = pool.submit();
    CHECK(!waiter.wait_for(5ms) && waiter.devices().empty());
    const LeaseStatus info = waiter.info();
    CHECK(info.position == 1 && info.reason && !info.obstacles.empty());
    all.release();
    waiter.wait();
    CHECK(waiter.devices().size() == 1);
}

SCENARIO(cancel_ends_a_wait_in_another_thread) {
    Pool pool;
    const Lease all = pool.acquire(Request().gpus(8)), waiter = pool.submit();
    std::thread thread([&] { FAILS(Cancelled, "", waiter.wait()); });
    waiter.cancel();
    thread.join();
}

SCENARIO(news_names_a_lease_that_has_moved) {
    Pool pool;
    const Lease all = Pool().acquire(Request().gpus(8));
    std::vector<Lease> waiters;
    waiters.push_back(pool.submit(Request().gpus(8)));
    waiters.push_back(pool.submit(Request().gpus(8)));
    pollfd news = {pool.fd(), POLLIN, 0};
    CHECK(!pool.next());
    all.release();
    const gpudibs_lease *granted;
    while (!(granted = pool.next())) poll(&news, 1, -1);
    CHECK(granted == waiters[0].handle() && waiters[0].wait_for(0s));
}

SCENARIO(attached_process_keeps_a_lease_until_it_is_forced) {
    Pool pool;
    for (const bool by_id : {false, true}) {
        const Lease lease = pool.acquire();
        CHECK(fcntl(lease.keep_fd(), F_GETFD) == FD_CLOEXEC);
        by_id ? pool.attach(lease.id(), {getppid()}) : lease.attach({getppid()});
        lease.detach();
        const LeaseStatus orphan = pool.snapshot().leases.at(0);
        CHECK(orphan.state == LeaseState::Orphaned && orphan.survivors.at(0).pid == getppid());
        CHECK(!pool.release(lease.id()).at(0).ended && pool.force_release(lease.id()).at(0).ended);
        CHECK(pool.release(lease.id()).empty());
    }
}

SCENARIO(forked_child_leaves_its_parents_lease_and_holds_its_own_for_a_time) {
    Pool pool;
    std::optional<Lease> parents = pool.try_acquire();
    if (fork() == 0) {
        parents.reset();
        const Lease own = pool.acquire();
        own.hold_for(1h);
        _exit(0);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0 && parents->info().state == LeaseState::Held);
    const std::string timed = pool.snapshot().leases.at(1).id;
    CHECK(pool.release(timed).at(0).id == timed);
}

SCENARIO(shares_and_host_resources_are_booked_in_their_units) {
    Pool pool;
    std::ofstream(pool.dir() + "/config.toml")
        << "[capacity]\ncpus = 4\nhost-mem = '4G'\ndisk = '4G'\n[resources]\nfpga = ['a', 'b']\n";
    const Lease lease = pool.acquire(
        Request().gpu_mem("20G").cpus(2).host_mem(1 << 30).disk("2G").ports(2).resource("fpga", 1));
    const Sizes booked = lease.info().booked, usable = lease.sizes().value();
    CHECK(booked.millicpus == 2000 && usable.millicpus == 1990 && usable.ports.size() == 2);
    CHECK(booked.host_mem_bytes == 1 << 30 && booked.disk_bytes == 2ll << 30);
    CHECK(lease.gpu_mem_fraction() > 0.2 && lease.gpu_mem_fraction() < 0.26);
    CHECK(usable.resources.at(0).addresses.size() == 1);
    CHECK(pool.snapshot().resources.at(0).free.size() == 1);
    const Sizes half = pool.acquire(Request().gpus(2).nvlink().cpus(0.5)).info().booked;
    CHECK(half.millicpus == 500 && !half.gpu_mem_bytes && half.ports.empty());
    FAILS(Impossible, "", pool.acquire(Request().mig("1g.10gb")));
}

SCENARIO(named_lease_is_adopted_within_its_restart_window) {
    Pool pool;
    const Lease before = pool.acquire(Request().name("worker").restart_window(1h));
    FAILS(InUse, "", pool.adopt("worker"));
    before.detach();
    CHECK(pool.snapshot().leases.at(0).state == LeaseState::Reserved);
    CHECK(pool.adopt("worker").id() == before.id());
}

SCENARIO(member_takes_a_place_of_its_gang_with_the_gangs_terms) {
    Pool pool;
    std::ofstream(pool.dir() + "/config.toml") << "[queues.prod]\nquota = 8\n";
    const Lease launcher = pool.acquire(
        Request().gang("worker:members=4,gpus=2").claim_within(1h).queue("prod").priority(-2));
    CHECK(launcher.info().placeholders == 4 && !pool.try_acquire(Request().queue("prod")));
    const Lease member = pool.acquire(Request().app(launcher.app().value()).group("worker"), 0s);
    const LeaseStatus info = member.info();
    CHECK(member.devices().size() == 2 && info.group == "worker" && info.queue == "prod");
    CHECK(info.priority == -2 && !info.preemptible && pool.evict(member.id()) == 2);
    CHECK(launcher.stop_notice().value().cause == StopCause::Evicted);
}

SCENARIO(preempted_holder_is_told_and_runs_again_after_its_preemptor) {
    Pool pool;
    const Lease victim = pool.acquire(Request().gpus(8).preemptible().requeue().grace(1h));
    CHECK(!victim.stop_notice() && !victim.wait_for_stop(5ms) && !victim.user_data());
    victim.set_user_data(&pool);
    CHECK(victim.user_data() == &pool);
    std::thread holder([&] {
        const StopNotice notice = victim.wait_for_stop().value();
        CHECK(notice.cause == StopCause::Preempted && notice.preemptor && notice.requeue);
        CHECK(notice.remaining > 50min && notice.deadline >= notice.remaining);
        CHECK(victim.info().state == LeaseState::Stopping);
        victim.requeue();
        victim.wait();
    });
    CHECK(pool.acquire(Request().priority(1)).devices().size() == 1);
    holder.join();
    CHECK(victim.attempt() == 2 && !victim.stop_notice());
    pool.force_release(victim.id());
    FAILS(Ended, "ended", victim.wait_for_stop());
}

SCENARIO(suspended_lease_holds_nothing_and_a_time_limit_stops_it) {
    Pool pool;
    const Lease lease = pool.acquire(Request().gpus(8).name("train").requeue());
    CHECK(pool.suspend("train") == 1 && lease.stop_notice().value().cause == StopCause::Suspended);
    lease.requeue();
    CHECK(lease.info().state == LeaseState::Suspended && !lease.wait_for(5ms));
    const Request brief = Request().gpus(8).time_limit(50ms);
    CHECK(pool.acquire(brief, 0s).wait_for_stop().value().cause == StopCause::TimeLimit);
    CHECK(pool.resume("train") == 1 && lease.wait_for(100s) && lease.attempt() == 2);
}

SCENARIO(update_changes_only_what_it_names) {
    Pool pool;
    const Lease lease = pool.acquire(Request().name("train").note("old").time_limit(1h));
    lease.update(Update().priority(-2).extend_time_limit(2h));
    CHECK(lease.info().priority == -2 && lease.info().time_limit == 3h);
    FAILS(InvalidRequest, "acquire --for", lease.update(Update().note("new").term(1h)));
    FAILS(InvalidRequest, "acquire --for", lease.update(Update().extend_term(1h)));
    CHECK(lease.info().note == "old");
    CHECK(pool.update("train", Update().note("").time_limit(5h)) == 1);
    CHECK(!lease.info().note && lease.info().time_limit == 5h);
    lease.update(Update().time_limit(forever));
    CHECK(!lease.info().time_limit);
}

SCENARIO(released_devices_leave_the_grant_of_a_lease_that_outlives_its_pool) {
    const Options other = Options().dir(Pool().dir() + "-other").simulate("rtx-3090-x4");
    const Lease lease = Pool(other).acquire(Request().gpus(4).name("train"));
    const Pool pool(other);
    const Lease waiter = pool.submit(Request().devices("3"));
    lease.release_devices("2,3");
    CHECK(lease.env().at("CUDA_VISIBLE_DEVICES") == "0,1" && waiter.wait_for(100s));
    FAILS(InvalidRequest, "does not have GPU 3", lease.release_devices("3"));
    pool.release_devices("train", "0");
    CHECK(lease.info().devices.size() == 1 && lease.devices().at(0).index == 1);
}

SCENARIO(idle_holder_is_asked_to_stop_for_a_waiter) {
    const std::string dir = Pool().dir() + "-idle", machine = dir + ".json";
    std::ofstream(machine) << R"({"devices":[{"index":0,"uuid":"GPU-0","name":"T","utilization":0}]})";
    const Pool pool(Options().dir(dir).simulate(machine));
    const Lease holder = pool.acquire(Request().idle_timeout(300ms));
    CHECK(holder.info().idle_timeout == 300ms);
    const pid_t waiter = fork(); // a request of the holder's own process stops nothing
    if (waiter == 0) {
        static_cast<void>(pool.acquire());
        _exit(0);
    }
    CHECK(holder.wait_for_stop(100s).value().cause == StopCause::Idle);
    holder.release();
    CHECK(waitpid(waiter, nullptr, 0) == waiter);
}

SCENARIO(drain_shows_in_status_and_history) {
    Pool pool;
    const std::string metrics = pool.metrics();
    pool.drain("0", "ECC errors");
    pool.drain("1");
    CHECK(pool.snapshot().devices.at(1).state == DeviceState::Drained && pool.metrics() != metrics);
    FAILS(Busy, "ECC errors", pool.acquire(Request().devices("0"), 0s));
    pool.undrain("0-1");
    CHECK(pool.acquire(Request().devices("0-1"), 0s).info().charged_gpus == 2);
    const History past = pool.history(1h), totals = pool.history_summary();
    CHECK(totals.events.empty() && totals.users.size() == past.users.size());
    const Event &first = past.events.at(0), &last = past.events.back();
    CHECK(first.kind == EventKind::Drain && first.note == "ECC errors" && !first.held);
    CHECK(last.kind == EventKind::Release && last.held >= 0ms && last.devices.size() == 2);
    CHECK(past.users.at(0).leases == 1 && pool.history().events.size() == past.events.size());
}

SCENARIO(diagnosis_finds_a_bad_config) {
    const auto problems = [] {
        const std::vector<Finding> all = diagnose();
        return std::count_if(all.begin(), all.end(), [](const Finding &one) {
            return one.severity == Severity::Problem && one.remedy;
        });
    };
    const std::string dir = Pool().snapshot().dir;
    CHECK(problems() == 0);
    std::ofstream(dir + "/config.toml") << "order = 5\n";
    CHECK(problems() == 1);
}

SCENARIO(options_and_text_helpers_reach_the_library) {
    const std::string dir = Pool().dir() + "-other";
    const Pool pool(
        Options().dir(dir).simulate("rtx-3090-x4").lock_timeout(1min).owner(getppid()).command("sim"));
    CHECK(pool.dir() == dir && pool.simulated() == "rtx-3090-x4");
    CHECK(pool.machine_json().find("3090") != std::string::npos);
    std::ofstream(dir + "/config.toml") << "colour = 1\n";
    const LeaseStatus info = pool.acquire().info();
    CHECK(info.program == "sim" && info.pid == getppid());
    CHECK(pool.config_warnings().at(0).find("colour") != std::string::npos);
    pool.check_config();
    CHECK(version() == GPUDIBS_VERSION && status_name(Status::Busy) == "BUSY");
    CHECK(keys().at(0).name == "gpus" && keys().at(0).short_name == "g");
    CHECK(parse_duration("2h10m") == 130min && format_duration(130min) == "2h10m");
    CHECK(format_size(3u << 29) == "1.5 GiB" && format_indices({0, 1, 2, 5}) == "0-2,5");
    CHECK(format_indices({}).find('0') == std::string::npos && printable("\x1b").at(0) == '\\');
}

int main(int argc, char **argv) {
    if (argc == 2)
        scenarios.at(argv[1])();
    else
        for (const auto &scenario : scenarios) std::puts(scenario.first.c_str());
}
