// gpudibs for C++17: owning types over gpudibs.h, which describes each call and field.
// SPDX-License-Identifier: Apache-2.0
//
// Failures throw gpudibs::Error. Results are plain values that outlive what they came from. Any
// number of threads may call an object's const methods at once.

#ifndef GPUDIBS_HPP
#define GPUDIBS_HPP

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <locale>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <thread>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "gpudibs/calls.hpp"
#include "gpudibs/records.hpp"

namespace gpudibs {

/// Any std::chrono duration, rounded up to milliseconds. A negative one is zero, so a deadline
/// that has passed never means "for ever".
class Duration {
public:
    template <class Rep, class Period> constexpr Duration(std::chrono::duration<Rep, Period> time) {
        const long double ms = std::chrono::duration<long double, std::milli>(time).count();
        if (ms >= static_cast<long double>(INT64_MAX)) {
            ms_ = INT64_MAX;
        } else if (ms > 0) {
            ms_ = static_cast<std::int64_t>(ms);
            if (static_cast<long double>(ms_) < ms) ms_++;
        }
    }
    constexpr std::uint64_t ms() const { return static_cast<std::uint64_t>(ms_); }
    constexpr std::int64_t timeout() const { return ms_ == INT64_MAX ? GPUDIBS_WAIT_FOREVER : ms_; }

private:
    std::int64_t ms_ = 0;
};

inline constexpr Duration forever = std::chrono::milliseconds::max();

/// Text as on the command line, a flag, or a whole number: a count, bytes, millicpus or milliseconds.
class Value {
public:
    template <class S,
              std::enable_if_t<std::is_convertible_v<const S &, std::string_view>, int> = 0>
    Value(const S &text) : value_(detail::Text(text)) {}
    template <class N, std::enable_if_t<std::is_integral_v<N>, int> = 0>
    Value(N number) : value_(static_cast<std::uint64_t>(number)) {
        if constexpr (std::is_signed_v<N>)
            if (number < 0) value_ = detail::Text(std::to_string(number));
    }

private:
    friend class Request;
    std::variant<std::uint64_t, detail::Text> value_;
};

/// What is wanted: one GPU, unless it says otherwise. It can be copied and submitted many times.
/// A wrong key or value throws when it is submitted.
class Request {
public:
    Request &gpus(Value count_or_all) { return set(GPUDIBS_KEY_GPUS, count_or_all); }
    Request &devices(std::string_view list) { return set(GPUDIBS_KEY_DEVICES, list); }
    Request &prefer(std::string_view list) { return set(GPUDIBS_KEY_PREFER, list); }
    Request &model(std::string_view part) { return set(GPUDIBS_KEY_MODEL, part); }
    Request &min_gpu_mem(Value size) { return set(GPUDIBS_KEY_MIN_GPU_MEM, size); }
    Request &ignore_unmanaged(bool on = true) { return set(GPUDIBS_KEY_IGNORE_UNMANAGED, on); }
    Request &within(std::string_view lease) { return set(GPUDIBS_KEY_WITHIN, lease); }
    Request &note(std::string_view text) { return set(GPUDIBS_KEY_NOTE, text); }
    Request &export_uuids(bool on = true) { return set(GPUDIBS_KEY_EXPORT_UUIDS, on); }
    Request &gpu_mem(Value size_or_percent) { return set(GPUDIBS_KEY_GPU_MEM, size_or_percent); }
    Request &mig(std::string_view profile) { return set(GPUDIBS_KEY_MIG, profile); }
    Request &nvlink(bool on = true) { return set(GPUDIBS_KEY_NVLINK, on); }
    Request &cpus(double count) { return set(GPUDIBS_KEY_CPUS, decimal(count)); }
    Request &host_mem(Value size) { return set(GPUDIBS_KEY_HOST_MEM, size); }
    Request &disk(Value size) { return set(GPUDIBS_KEY_DISK, size); }
    Request &ports(Value count) { return set(GPUDIBS_KEY_PORTS, count); }
    Request &resource(const std::string &kind, int count) {
        return set(GPUDIBS_KEY_RESOURCE, kind + "=" + std::to_string(count));
    }
    Request &name(std::string_view text) { return set(GPUDIBS_KEY_NAME, text); }
    Request &restart_window(Duration time) { return set(GPUDIBS_KEY_RESTART_WINDOW, time.ms()); }
    Request &user(std::string_view name) { return set(GPUDIBS_KEY_USER, name); }
    Request &app(std::string_view text) { return set(GPUDIBS_KEY_APP, text); }
    /// Adds a group, as in "worker:members=4,gpus=1".
    Request &gang(std::string_view group) { return set(GPUDIBS_KEY_GANG, group); }
    Request &claim_within(Duration time) { return set(GPUDIBS_KEY_CLAIM_WITHIN, time.ms()); }
    Request &group(std::string_view name) { return set(GPUDIBS_KEY_GROUP, name); }
    Request &queue(std::string_view name) { return set(GPUDIBS_KEY_QUEUE, name); }
    Request &priority(std::int32_t rank) { return set(GPUDIBS_KEY_PRIORITY, rank); }
    Request &preemptible(bool on = true) { return set(GPUDIBS_KEY_PREEMPTIBLE, on); }
    Request &requeue(bool on = true) { return set(GPUDIBS_KEY_REQUEUE, on); }
    Request &grace(Duration time) { return set(GPUDIBS_KEY_GRACE, time.ms()); }
    Request &time_limit(Duration time) { return set(GPUDIBS_KEY_TIME_LIMIT, time.ms()); }

    /// Any key that the loaded library knows, such as "min-gpu-mem".
    Request &set(std::string_view key, const Value &value) {
        settings_.emplace_back(detail::Text(key), value);
        return *this;
    }

private:
    friend class Pool;
    static std::string decimal(double number) {
        std::ostringstream text;
        text.imbue(std::locale::classic());
        text.precision(12);
        text << number;
        return text.str();
    }
    detail::Owned<gpudibs_request> build() const {
        detail::Owned<gpudibs_request> c(gpudibs_request_new());
        for (const auto &[key, given] : settings_) {
            if (const auto *number = std::get_if<std::uint64_t>(&given.value_))
                detail::call(gpudibs_request_set_u64, c.get(), key, *number);
            else
                detail::call(gpudibs_request_set, c.get(), key, std::get<1>(given.value_));
        }
        return c;
    }

    std::vector<std::pair<detail::Text, Value>> settings_;
};

/// A request in the ledger, waiting or granted. Destroying or overwriting it releases it, unless
/// it was detached or this is a forked child. It may outlive its pool.
class [[nodiscard]] Lease {
public:
    /// Takes over a handle from the C API.
    explicit Lease(gpudibs_lease *owned) noexcept : c_(owned) {}
    /// For the C API, and to match what Pool::next() gives. Moving the lease does not change it.
    const gpudibs_lease *handle() const noexcept { return c_.get(); }

    std::string id() const { return detail::text(gpudibs_lease_id(handle())); }
    std::uint32_t attempt() const { return gpudibs_lease_attempt(handle()); }
    std::optional<std::string> within() const {
        return detail::maybe(gpudibs_lease_within(handle()));
    }
    std::optional<std::string> app() const { return detail::maybe(gpudibs_lease_app(handle())); }
    /// Empty before the grant, as env() is.
    std::vector<Device> devices() const {
        return detail::each<Device>(gpudibs_lease_device_count, gpudibs_lease_device, handle());
    }
    /// The variables to give a program that runs under this lease.
    std::map<std::string, std::string> env() const {
        std::map<std::string, std::string> variables;
        for (const auto *c : detail::each<const gpudibs_env_var *>(gpudibs_lease_env_count,
                                                                   gpudibs_lease_env, handle()))
            variables.emplace(c->name, c->value);
        return variables;
    }
    /// What the payload may use: what was booked, less the overhead. Empty before the grant.
    std::optional<Sizes> sizes() const {
        return detail::maybe<Sizes>(gpudibs_lease_sizes(handle()));
    }
    double gpu_mem_fraction() const { return gpudibs_lease_gpu_mem_fraction(handle()); }
    LeaseStatus info() const {
        return LeaseStatus(detail::take<gpudibs_lease_status>(gpudibs_lease_info, handle()).get());
    }

    void wait() const { static_cast<void>(wait_for(forever)); }
    /// Whether it was granted in time. If not, it keeps its place in the queue.
    [[nodiscard]] bool wait_for(Duration time) const {
        return detail::call(gpudibs_lease_wait, handle(), time.timeout());
    }
    /// Makes a wait in any thread throw Status::Cancelled. It has no effect after the grant.
    void cancel() const {
        if (const Status status{gpudibs_lease_cancel(handle())}; status != Status::Ok)
            throw Error(status, "could not cancel the lease \"" + id() + "\"");
    }

    /// Why and by when to stop, or empty if nobody asks. Throws Status::Ended if the lease is over.
    [[nodiscard]] std::optional<StopNotice> stop_notice() const {
        const LeaseStatus now = info();
        if (now.state == LeaseState::Ended)
            throw Error(Status::Ended, "lease " + now.id + " has ended");
        return now.stop;
    }
    /// Asks every 100 ms until there is a notice or time runs out, and leaves the pool's news to
    /// Pool::next(). Polling Pool::fd() costs less and hears at once.
    [[nodiscard]] std::optional<StopNotice> wait_for_stop(Duration time = forever) const {
        using namespace std::chrono;
        for (const auto start = steady_clock::now();;) {
            const auto left = milliseconds(static_cast<std::int64_t>(time.ms())) -
                              duration_cast<milliseconds>(steady_clock::now() - start);
            if (auto notice = stop_notice(); notice || left <= 0ms) return notice;
            std::this_thread::sleep_for(std::min(left, 100ms));
        }
    }
    /// Gives the resources back and queues for the next attempt. Follow it with wait().
    void requeue() const { detail::call(gpudibs_lease_requeue, handle()); }

    /// The lease owns it. Clear its close-on-exec flag in a child that should keep the lease.
    int keep_fd() const { return detail::get<int>(gpudibs_lease_keep_fd, handle()); }
    void attach(const std::vector<std::int32_t> &pids) const {
        detail::call(gpudibs_lease_attach, handle(), pids.data(), pids.size());
    }
    void hold_for(Duration time) const { detail::call(gpudibs_lease_hold_for, handle(), time.ms()); }
    void detach() const { detail::call(gpudibs_lease_detach, handle()); }
    /// What the destructor does, but a failure is reported.
    void release() const { detail::call(gpudibs_lease_release, handle()); }

private:
    detail::Owned<gpudibs_lease> c_;
};

/// Settings for a Pool, as gpudibs_options_set describes them.
class Options {
public:
    Options &dir(std::string_view path) { return set(GPUDIBS_OPTION_DIR, path); }
    Options &simulate(std::string_view machine) { return set(GPUDIBS_OPTION_SIMULATE, machine); }
    Options &keep_driver(bool keep) { return set(GPUDIBS_OPTION_KEEP_DRIVER, keep ? "true" : "false"); }
    Options &lock_timeout(Duration time) {
        return set(GPUDIBS_OPTION_LOCK_TIMEOUT, std::to_string(time.ms()) + "ms");
    }
    Options &owner(std::int32_t pid) { return set(GPUDIBS_OPTION_OWNER, std::to_string(pid)); }
    Options &command(std::string_view name) { return set(GPUDIBS_OPTION_COMMAND, name); }

    Options &set(std::string_view key, std::string_view value) {
        settings_.emplace_back(detail::Text(key), detail::Text(value));
        return *this;
    }

private:
    friend class Pool;
    friend std::vector<Finding> diagnose(const Options &);
    detail::Owned<gpudibs_options> build() const {
        detail::Owned<gpudibs_options> c(gpudibs_options_new());
        for (const auto &[key, value] : settings_)
            detail::call(gpudibs_options_set, c.get(), key, value);
        return c;
    }

    std::vector<std::pair<detail::Text, detail::Text>> settings_;
};

/// The host's GPUs and their state directory.
class Pool {
public:
    Pool() : Pool(Options()) {}
    explicit Pool(const Options &options)
        : c_(detail::take<gpudibs_pool>(gpudibs_pool_open, options.build().get())) {}
    const gpudibs_pool *handle() const noexcept { return c_.get(); }

    std::string dir() const { return detail::text(gpudibs_pool_dir(handle())); }
    std::optional<std::string> simulated() const {
        return detail::maybe(gpudibs_pool_simulated(handle()));
    }

    /// When time runs out it leaves the queue and throws Status::Busy, naming who is in the way.
    Lease acquire(const Request &request = {}, Duration time = forever) const {
        return lease(gpudibs_pool_acquire, request.build().get(), time.timeout());
    }
    /// Empty if the GPUs are busy. Any other failure throws.
    [[nodiscard]] std::optional<Lease> try_acquire(const Request &request = {}) const {
        try {
            return acquire(request, std::chrono::seconds(0));
        } catch (const Error &error) {
            if (error.status() != Status::Busy) throw;
            return std::nullopt;
        }
    }
    /// Joins the queue and does not wait.
    Lease submit(const Request &request = {}) const {
        return lease(gpudibs_pool_submit, request.build().get());
    }
    /// Becomes the owner of an orphaned or reserved lease. It never allocates or waits.
    Lease adopt(std::string_view name_or_id) const {
        return lease(gpudibs_pool_adopt, detail::Text(name_or_id));
    }

    /// Readable when next() may have news. The pool owns it: only poll it.
    int fd() const { return detail::get<int>(gpudibs_pool_fd, handle()); }
    /// The handle() of the next lease with news, or null. Call it until null before every poll.
    [[nodiscard]] const gpudibs_lease *next() const {
        return detail::get<gpudibs_lease *>(gpudibs_pool_next, handle());
    }

    /// Releases a lease by its id, whichever process owns it.
    std::vector<Released> release(std::string_view id) const { return release(id, 0); }
    /// Ends it although processes still keep it.
    std::vector<Released> force_release(std::string_view id) const {
        return release(id, GPUDIBS_RELEASE_FORCE);
    }
    void attach(std::string_view id, const std::vector<std::int32_t> &pids) const {
        detail::call(gpudibs_pool_attach, handle(), detail::Text(id), pids.data(), pids.size());
    }

    /// Asks the leases with this id, name or app to stop. Gives how many were found.
    std::size_t evict(std::string_view lease) const { return change(gpudibs_pool_evict, lease); }
    /// Parks them until they are resumed. A holder is first asked to stop, and needs requeue().
    std::size_t suspend(std::string_view lease) const { return change(gpudibs_pool_suspend, lease); }
    std::size_t resume(std::string_view lease) const { return change(gpudibs_pool_resume, lease); }

    /// Grants nothing new on devices such as "0,2-3" until they are undrained. Holders stay.
    void drain(std::string_view devices, std::string_view reason = "") const {
        const detail::Text why(reason);
        detail::call(gpudibs_pool_drain, handle(), detail::Text(devices),
                     reason.empty() ? nullptr : static_cast<const char *>(why));
    }
    void undrain(std::string_view devices) const {
        detail::call(gpudibs_pool_undrain, handle(), detail::Text(devices));
    }

    /// What happened in that last span of time, or else all that is kept.
    History history(Duration span = forever) const {
        const auto c = detail::take<gpudibs_history>(gpudibs_pool_history, handle(), span.timeout());
        return History(c.get());
    }
    /// A snapshot in Prometheus's text format.
    std::string metrics() const { return detail::take_text(gpudibs_pool_metrics, handle()); }
    Snapshot snapshot() const {
        return Snapshot(detail::take<gpudibs_snapshot>(gpudibs_pool_snapshot, handle()).get());
    }
    std::string machine_json() const {
        return detail::take_text(gpudibs_pool_machine_json, handle());
    }
    std::vector<std::string> config_warnings() const {
        const auto c = detail::take<gpudibs_string_list>(gpudibs_pool_config_warnings, handle());
        return detail::list<std::string>(c->items, c->count);
    }

private:
    template <class F, class... Args> Lease lease(F function, const Args &...args) const {
        return Lease(detail::get<gpudibs_lease *>(function, handle(), args...));
    }
    template <class F> std::size_t change(F function, std::string_view which) const {
        return detail::get<std::size_t>(function, handle(), detail::Text(which));
    }
    std::vector<Released> release(std::string_view id, std::uint32_t flags) const {
        const auto c = detail::take<gpudibs_released_list>(gpudibs_pool_release, handle(),
                                                           detail::Text(id), flags);
        return detail::list<Released>(c->items, c->count);
    }

    detail::Owned<gpudibs_pool> c_;
};

/// What `gpudibs doctor` finds. It works where a Pool with these options cannot be opened.
inline std::vector<Finding> diagnose(const Options &options) {
    const auto c = detail::take<gpudibs_finding_list>(gpudibs_diagnose, options.build().get());
    return detail::list<Finding>(c->items, c->count);
}
inline std::vector<Finding> diagnose() { return diagnose(Options()); }

inline std::string version() { return gpudibs_version(); }
inline std::vector<KeyInfo> keys() { return detail::each<KeyInfo>(gpudibs_key_count, gpudibs_key); }
inline std::string status_name(Status status) {
    return detail::text(gpudibs_status_name(static_cast<gpudibs_status>(status)));
}
inline std::chrono::milliseconds parse_duration(std::string_view text) {
    return std::chrono::milliseconds(
        detail::get<std::int64_t>(gpudibs_parse_duration, detail::Text(text)));
}
inline std::string format_duration(Duration time) {
    return detail::take_text(gpudibs_format_duration, time.ms());
}
inline std::string format_size(std::uint64_t bytes) {
    return detail::take_text(gpudibs_format_size, bytes);
}
inline std::string format_indices(const std::vector<std::int32_t> &indices) {
    return detail::take_text(gpudibs_format_indices, indices.data(), indices.size());
}
inline std::string printable(std::string_view text) {
    return detail::take_text(gpudibs_printable, detail::Text(text));
}

} // namespace gpudibs

#endif // GPUDIBS_HPP
