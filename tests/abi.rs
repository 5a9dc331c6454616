//! The C ABI, through the programs in tests/c and the real shared and static libraries.

mod common;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use common::{Finished, Run, TestPool, compile_c, project_path};

const HEADER: &str = include_str!("../include/gpudibs.h");
const SONAME: &str = "libgpudibs.so.0";
const LOST: &str = "definite,indirect";

/// Cargo builds the libraries beside the test binary.
fn library(name: &str) -> String {
    let path = std::env::current_exe().unwrap().with_file_name(name);
    path.into_os_string().into_string().unwrap()
}

#[derive(Clone, Copy)]
enum Link {
    Shared,
    Static,
}

/// A program from tests/c, with a pool of its own.
struct Program {
    pool: TestPool,
    path: PathBuf,
}

impl Program {
    fn build(source: &str, link: Link, flags: &[&str]) -> Self {
        let pool = TestPool::new();
        let path = pool.path("program");
        let (shared, archive) = (library("libgpudibs.so"), library("libgpudibs.a"));
        let include = format!("-I{}", project_path("include").display());
        let mut flags = flags.to_vec();
        flags.push(&include);
        match link {
            Link::Shared => flags.extend([&shared, "-Wl,-rpath,$ORIGIN"]),
            Link::Static => flags.extend([&archive, "-Wl,--gc-sections"]),
        }
        flags.extend(["-pthread", "-ldl", "-lm"]);
        std::os::unix::fs::symlink(&shared, pool.path(SONAME)).unwrap();
        compile_c(&format!("tests/c/{source}"), &path, &flags);
        Self { pool, path }
    }

    fn scenario(file: &str, name: &str, link: Link) -> Self {
        let flags = ["-std=c99", "-pedantic", &format!("-DSCENARIO={name}")];
        let program = Self::build(&format!("{file}.c"), link, &flags);
        if file == "twice" {
            let copy = program.pool.path("second-copy.so");
            fs::copy(library("libgpudibs.so"), copy).unwrap();
        }
        program
    }

    fn run(&self) -> Finished {
        self.pool.command(&self.path).run().succeeds()
    }

    /// A scenario that passes prints nothing, so any output is the library's.
    fn run_silently(&self) {
        let finished = self.run();
        assert_eq!(finished.stdout + &finished.stderr, "");
    }

    fn run_under_valgrind(&self, fatal_leaks: &str) {
        let mut valgrind = self.pool.command("valgrind");
        valgrind.args(["--quiet", "--error-exitcode=99", "--fair-sched=yes"]);
        valgrind.arg("--leak-check=full");
        valgrind.arg(format!("--errors-for-leak-kinds={fatal_leaks}"));
        valgrind.arg(&self.path).run().succeeds();
    }
}

fn with_valgrind(program: &Program) {
    program.run_silently();
    program.run_under_valgrind(LOST);
}

/// A forked child abandons its parent's state on purpose: another thread may have been changing it.
fn with_valgrind_but_for_leaks(program: &Program) {
    program.run_silently();
    program.run_under_valgrind("none");
}

/// For races, which Valgrind would hide by running one thread at a time.
fn at_full_speed(program: &Program) {
    program.run_silently();
}

/// Makes a test of each scenario, and one that no scenario in those files is left out.
macro_rules! scenarios {
    ($($file:ident $how:ident { $($name:ident,)* })*) => {
        $($(
            #[test]
            fn $name() {
                $how(&Program::scenario(stringify!($file), stringify!($name), Link::Shared));
            }
        )*)*

        #[test]
        fn every_scenario_is_run() {
            let sources = [$(include_str!(concat!("c/", stringify!($file), ".c"))),*].concat();
            let written = sources.lines().filter_map(|line| line.strip_prefix("void "));
            let written: BTreeSet<_> = written.map(first_word).collect();
            assert_eq!(written, BTreeSet::from([$($(stringify!($name),)*)*]));
        }
    };
}

scenarios! {
    leases with_valgrind {
        grant_has_devices_and_environment,
        lease_and_its_records_outlive_the_pool_and_the_release,
        refusal_has_its_status_and_sets_no_output,
        snapshot_shows_holders_and_waiters,
        inner_lease_names_its_outer_one,
        attached_processes_keep_a_lease_until_it_is_forced,
        detached_lease_lasts_while_a_child_has_the_keep_descriptor,
        lease_held_for_a_time_needs_no_process,
    }
    pools with_valgrind {
        options_take_the_place_of_the_environment,
        faults_in_the_config_are_reported,
        values_are_read_and_written_as_on_the_command_line,
    }
    arguments with_valgrind {
        null_handle_is_refused,
        null_output_is_refused,
        null_or_invalid_text_is_refused,
        bad_number_or_array_is_refused,
        accessors_and_frees_take_null,
    }
    waiting with_valgrind {
        pending_lease_keeps_its_place,
        cancel_ends_another_threads_wait,
        descriptor_tells_of_a_holders_death_and_of_a_forced_end,
    }
    stopping with_valgrind {
        member_takes_a_place_that_an_outsider_cannot,
        descriptor_tells_a_holder_why_and_by_when_to_stop,
        suspended_lease_holds_nothing_until_it_is_resumed,
        adopted_lease_has_news_after_its_former_handle_is_freed,
        wait_for_a_stop_ends_with_the_stop_and_leaves_its_news,
        wait_for_a_stop_ends_with_the_lease,
        user_data_comes_back_with_the_news,
    }
    waiting at_full_speed {
        one_descriptor_drives_many_pending_leases,
        no_news_is_lost_while_other_threads_submit,
    }
    fork with_valgrind_but_for_leaks {
        forked_child_cannot_release_its_parents_leases,
        forked_child_does_not_delay_its_parents_release,
    }
    fork at_full_speed {
        fork_in_a_transaction_then_kill_leaves_nothing_locked,
    }
    guest at_full_speed {
        library_changes_nothing_in_its_host,
        waking_a_dead_waiter_raises_no_sigpipe,
    }
    twice at_full_speed {
        two_copies_of_the_library_exclude_each_other,
        lease_survives_dlclose,
    }
}

#[test]
fn static_library_serves_c() {
    let name = "snapshot_shows_holders_and_waiters";
    with_valgrind(&Program::scenario("leases", name, Link::Static));
}

#[test]
fn static_library_shares_a_process_with_the_shared_one() {
    let name = "two_copies_of_the_library_exclude_each_other";
    at_full_speed(&Program::scenario("twice", name, Link::Static));
}

#[test]
fn both_libraries_serve_cpp() {
    for (link, standard) in [(Link::Shared, "-std=c++11"), (Link::Static, "-std=c++17")] {
        let program = Program::build("client.cpp", link, &[standard, "-pedantic"]);
        assert_eq!(program.run().stdout, "BUSY\n3\n");
        program.run_under_valgrind(LOST);
    }
}

#[test]
fn example_that_opens_the_header_runs_and_sees_the_numeric_version() {
    let example = HEADER
        .lines()
        .filter_map(|line| line.strip_prefix(" *     "));
    let example: Vec<_> = example.take(10).collect();
    let scratch = tempfile::tempdir().unwrap();
    fs::write(scratch.path().join("example.inc"), example.join("\n")).unwrap();
    let include = format!("-I{}", scratch.path().display());
    let program = Program::build("example.c", Link::Shared, &["-std=c99", &include]);
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(program.run().stdout, format!("0 1\n{version} {version}\n"));
}

#[test]
fn thread_sanitizer_needs_only_the_manuals_suppression() {
    let flags = [
        "-fsanitize=thread",
        "-DSCENARIO=cancel_ends_another_threads_wait",
    ];
    let program = Program::build("waiting.c", Link::Shared, &flags);
    let mut manual = include_str!("../docs/reference/c.md").lines();
    let line = manual.find(|line| line.starts_with("called_from_lib:"));
    program
        .pool
        .write("suppressions", format!("{}\n", line.unwrap()));
    // Older sanitizers cannot cope with a newer kernel's random addresses.
    let mut command = program.pool.command("setarch");
    command.arg("--addr-no-randomize").arg(&program.path);
    command.env("TSAN_OPTIONS", "suppressions=suppressions");
    assert_eq!(command.run().succeeds().stderr, "");
}

fn first_word(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    &text[..end.unwrap_or(text.len())]
}

fn last_word(text: &str) -> &str {
    text.rsplit([' ', '*']).next().unwrap()
}

/// The header without its comments.
fn header_code() -> String {
    let pieces = HEADER.split("/*");
    let code = pieces.map(|piece| piece.split_once("*/").map_or(piece, |(_, code)| code));
    code.collect()
}

/// The name and the parameters of each function in the header.
fn declared_functions() -> Vec<(String, String)> {
    let code = header_code();
    let declarations = code.split(';').filter_map(|text| text.split_once('('));
    let functions = declarations.map(|(head, rest)| (last_word(head).into(), rest.into()));
    let functions: Vec<_> = functions.collect();
    assert!(functions.len() > 50, "{functions:?}");
    functions
}

fn defined_macros() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = HEADER.lines();
    lines.filter_map(|line| line.strip_prefix("#define ")?.split_once(' '))
}

#[test]
fn committed_header_is_the_generated_one() {
    let generated = include_str!(concat!(env!("OUT_DIR"), "/gpudibs.h"));
    assert!(
        HEADER == generated,
        "include/gpudibs.h is stale; run `make header`"
    );
}

#[test]
fn committed_parts_of_the_bindings_are_the_generated_ones() {
    for (part, file) in [
        ("setters.hpp", "include/gpudibs.hpp"),
        ("records.hpp", "include/gpudibs/records.hpp"),
        ("keys.py", "bindings/python/gpudibs/_keys.py"),
        ("records.py", "bindings/python/gpudibs/_records.py"),
    ] {
        let generated = fs::read_to_string(PathBuf::from(env!("OUT_DIR")).join(part)).unwrap();
        let source = fs::read_to_string(project_path(file)).unwrap();
        let lines = source.lines();
        let lines = lines.skip_while(|line| !line.contains("BEGIN GENERATED"));
        let committed = lines.take_while(|line| !line.contains("END GENERATED"));
        assert!(
            committed.skip(1).eq(generated.lines()),
            "{file} is stale; run `make header`"
        );
    }
}

#[test]
fn key_macros_are_the_key_table() {
    let defined = defined_macros().filter(|(name, _)| name.starts_with("GPUDIBS_KEY_"));
    let defined: BTreeSet<_> = defined
        .map(|(name, text)| format!("{name} {text}"))
        .collect();
    let wanted = gpudibs::KEYS.iter().map(|key| {
        let suffix = key.name.to_uppercase().replace('-', "_");
        format!("GPUDIBS_KEY_{suffix} {:?}", key.name)
    });
    assert_eq!(defined, wanted.collect(), "run `make header`");
}

#[test]
fn keys_and_statuses_can_be_listed_at_run_time() {
    let listing = Program::build("tables.c", Link::Shared, &["-std=c99"])
        .run()
        .stdout;
    let (keys, statuses): (Vec<_>, Vec<_>) = listing.lines().partition(|l| l.starts_with("key "));

    let wanted_keys = gpudibs::KEYS.iter().map(|key| {
        let (short, value) = (key.short.unwrap_or('-'), key.value_name.unwrap_or("-"));
        let repeatable = u8::from(key.repeatable);
        format!("key {}|{short}|{value}|{repeatable}|{}", key.name, key.help)
    });
    assert_eq!(keys, wanted_keys.collect::<Vec<_>>());

    let wanted_statuses = defined_macros()
        .skip_while(|&(name, _)| name != "GPUDIBS_OK")
        // The next family of constants starts again from 0.
        .take_while(|&(name, value)| name == "GPUDIBS_OK" || value != "0")
        .map(|(name, value)| format!("#define {name} {value}"));
    assert_eq!(statuses, wanted_statuses.collect::<Vec<_>>());
}

#[test]
fn shared_library_exports_exactly_the_headers_functions() {
    let mut nm = Command::new("nm");
    nm.args(["--dynamic", "--defined-only", &library("libgpudibs.so")]);
    let listing = nm.run().succeeds().stdout;
    let exported: BTreeSet<_> = listing
        .lines()
        .map(|line| last_word(line).to_owned())
        .collect();
    assert!(
        exported.iter().all(|name| name.starts_with("gpudibs_")),
        "{exported:?}"
    );
    let declared = declared_functions().into_iter().map(|(name, _)| name);
    assert_eq!(exported, declared.collect());
}

#[test]
fn shared_library_has_its_soname_and_does_not_link_nvml() {
    let mut readelf = Command::new("readelf");
    readelf.args(["--dynamic", &library("libgpudibs.so")]);
    let listing = readelf.run().succeeds().stdout;
    assert!(listing.contains(&format!("[{SONAME}]")), "{listing}");
    assert!(!listing.contains("libnvidia"), "{listing}");
}

#[test]
fn every_function_that_takes_a_pointer_is_given_null() {
    let source = include_str!("c/arguments.c");
    for (name, parameters) in declared_functions() {
        let call = format!("{name}(");
        let mut calls = source.split(&call).skip(1);
        let given_null = calls.any(|rest| rest.lines().next().unwrap().contains("NULL"));
        assert!(
            given_null || !parameters.contains('*'),
            "add {name} to tests/c/arguments.c"
        );
    }
}

#[test]
fn released_abi_is_unchanged() {
    Program::build("frozen.c", Link::Shared, &["-std=gnu11"]).run_silently();
}

#[test]
fn frozen_file_covers_the_whole_header() {
    let functions = declared_functions().into_iter();
    let mut wanted: Vec<_> = functions.map(|(name, _)| format!(", {name},")).collect();
    let macros = defined_macros().filter(|&(name, _)| !name.starts_with("GPUDIBS_VERSION"));
    wanted.extend(macros.map(|(name, _)| format!("({name},")));
    for text in header_code().split("typedef struct ").skip(1) {
        let record = first_word(text);
        if let Some(body) = text[record.len()..].strip_prefix(" {") {
            let fields = body.split_once('}').unwrap().0.trim().split_terminator(';');
            wanted.extend(fields.map(|field| format!("FIELD({record}, {},", last_word(field))));
        }
    }
    wanted.retain(|entry| !include_str!("c/frozen.c").contains(entry));
    assert!(wanted.is_empty(), "add to tests/c/frozen.c: {wanted:#?}");
}
