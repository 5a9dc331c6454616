//! `make install` and `make uninstall`, always under a temporary DESTDIR.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::common::{BINARY, Finished, Run, TestPool, project_path};
use crate::library;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Runs make on what cargo built for the tests. Building again would replace files in use.
fn make(pool: &TestPool, stage: &str, arguments: &[&str]) -> Finished {
    let built = pool.path("built");
    if fs::create_dir(&built).is_ok() {
        symlink(BINARY, built.join("gpudibs")).unwrap();
        for name in ["libgpudibs.so", "libgpudibs.a"] {
            symlink(library(name), built.join(name)).unwrap();
        }
    }
    let mut make = pool.command("sh");
    make.args(["-c", r#"umask 077; exec make "$@""#, "sh", "-C"])
        .arg(project_path(""))
        .arg(format!("DESTDIR={}", pool.path(stage).display()))
        .arg(format!("BUILT={}", built.display()));
    make.args(arguments).run()
}

/// A prefix that is no longer where it was installed.
pub fn moved_prefix(pool: &TestPool, libdir: &str) -> PathBuf {
    let libdir = format!("LIBDIR={libdir}");
    make(
        pool,
        "stage",
        &["install-built", "PREFIX=/opt/dibs", &libdir],
    )
    .succeeds();
    fs::rename(pool.path("stage/opt/dibs"), pool.path("moved")).unwrap();
    pool.path("moved")
}

/// Each file's path, its mode, and where it leads if it is a link.
fn listing(pool: &TestPool, stage: &str) -> Vec<String> {
    let mut find = Command::new("find");
    find.arg(pool.path(stage));
    find.args(["!", "-type", "d", "-printf", "%P %m %l\n"]);
    let found = find.run().succeeds().stdout;
    let mut lines: Vec<_> = found.lines().map(|line| line.trim().to_owned()).collect();
    lines.sort();
    lines
}

#[test]
fn install_is_readable_by_all_and_uninstall_removes_only_its_own() {
    let (pool, stage) = (TestPool::new(), "it's a stage");
    for _ in 0..2 {
        make(&pool, stage, &["install-built"]).succeeds();
    }
    let expected = [
        "bin/gpudibs 755",
        "bin/gpudibs-spark-discover 755",
        "include/gpudibs.h 644",
        "include/gpudibs.hpp 644",
        "include/gpudibs/calls.hpp 644",
        "include/gpudibs/records.hpp 644",
        "lib/cmake/gpudibs/gpudibs-config-version.cmake 644",
        "lib/cmake/gpudibs/gpudibs-config.cmake 644",
        "lib/libgpudibs.a 644",
        "lib/libgpudibs.so 777 libgpudibs.so.0",
        &format!("lib/libgpudibs.so.0 777 libgpudibs.so.{VERSION}"),
        &format!("lib/libgpudibs.so.{VERSION} 755"),
        "lib/pkgconfig/gpudibs.pc 644",
        "share/bash-completion/completions/gpudibs 644",
        "share/fish/vendor_completions.d/gpudibs.fish 644",
        "share/man/man1/gpudibs.1 644",
        "share/zsh/site-functions/_gpudibs 644",
    ];
    let expected = expected.map(|line| format!("usr/local/{line}"));
    assert_eq!(listing(&pool, stage), expected);

    let mut installed = pool.command(pool.path(stage).join("usr/local/bin/gpudibs"));
    installed.args([
        "run",
        "--devices",
        "3",
        "--",
        "printenv",
        "CUDA_VISIBLE_DEVICES",
    ]);
    assert_eq!(installed.run().succeeds().stdout, "3\n");

    pool.write(&format!("{stage}/usr/local/lib/libother.so"), "");
    for _ in 0..2 {
        make(&pool, stage, &["uninstall"]).succeeds();
    }
    assert_eq!(listing(&pool, stage), ["usr/local/lib/libother.so 666"]);
}

fn binutils(tool: &str, option: &str, file: &Path) -> String {
    let mut command = Command::new(tool);
    command.args(option.split(' ')).arg(file);
    command.run().succeeds().stdout
}

#[test]
fn static_library_is_stripped_and_adds_only_the_api_to_a_plug_in() {
    let pool = TestPool::new();
    let prefix = moved_prefix(&pool, "lib");
    let archive = prefix.join("lib/libgpudibs.a");
    let sections = binutils("readelf", "--wide --sections", &archive);
    assert!(!sections.contains(".debug_info") && !sections.contains(".llvmbc"));

    let source = "#include <gpudibs.h>\nconst char *plug(void) { return gpudibs_version(); }";
    pool.write("plug.c", source);
    let mut cc = pool.command("cc");
    cc.args(["-shared", "-fPIC", "-Imoved/include", "plug.c"]);
    cc.arg(archive).args(["-pthread", "-ldl", "-lm"]);
    cc.run().succeeds();
    let exports = |file: PathBuf| binutils("nm", "-D --defined-only --just-symbols", &file);
    let api = exports(prefix.join("lib/libgpudibs.so"));
    assert_eq!(exports(pool.path("a.out")), api + "plug\n");
}

#[test]
fn command_has_no_soname() {
    let dynamic = binutils("readelf", "--dynamic", Path::new(BINARY));
    assert!(dynamic.contains("(NEEDED)") && !dynamic.contains("(SONAME)"));
}

#[test]
fn relative_prefix_or_missing_build_installs_nothing() {
    let pool = TestPool::new();
    make(&pool, "stage", &["install-built", "PREFIX=~/.local"])
        .exits(2)
        .says("give an absolute path");
    fs::remove_file(pool.path("built/libgpudibs.a")).unwrap();
    make(&pool, "stage", &["install-built"])
        .exits(2)
        .says("libgpudibs.a is missing");
    assert!(!pool.path("stage").exists());
}

#[test]
fn cmake_package_judges_versions_and_finds_the_command() {
    let pool = TestPool::new();
    let prefix = moved_prefix(&pool, "/opt/dibs/lib");
    let project = r#"
        cmake_minimum_required(VERSION 3.19)
        project(probe NONE)
        find_package(gpudibs ${WANTED} REQUIRED)
        find_package(gpudibs REQUIRED)
        get_target_property(cli gpudibs::cli LOCATION)
        message("${cli}")
    "#;
    pool.write("CMakeLists.txt", project);
    let configure = |wanted: &str| {
        let mut cmake = pool.command("cmake");
        cmake.args(["-B", "out", &format!("-DWANTED={wanted}")]);
        cmake.env("CMAKE_PREFIX_PATH", &prefix).run()
    };
    for wanted in [
        "0.1",
        &format!("{VERSION};EXACT"),
        &format!("0...{VERSION}"),
    ] {
        configure(wanted).succeeds().says("moved/bin/gpudibs");
    }
    for wanted in ["99", "0.0.1;EXACT", &format!("0...<{VERSION}")] {
        configure(wanted).exits(1).says("not accepted");
    }
}
