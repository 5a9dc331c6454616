"""What is in each artefact."""

import platform
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from artefacts import ARCHS, DIST, JAR, MAVEN_FILES, SDIST, TARGET, names

UNPACK = {
    "deb": "dpkg-deb --extract {} .",
    "jar": "python3 -m zipfile --extract {} .",
    "rpm": "rpm2archive - < {} | tar -xz",
    "tarball": "tar -xf {}",
    "wheel": "python3 -m zipfile --extract {} .",
}
ELF_MACHINES = {"x86_64": 62, "aarch64": 183}
GLIBC = {"libc", "libdl", "libm", "libpthread", "librt", "libutil", "ld-linux"}


def shell(script: str, where: Path) -> str:
    return subprocess.check_output(script, shell=True, cwd=where, text=True)


def unpack(kind: str, arch: str, where: Path) -> list[Path]:
    shell(UNPACK[kind].format(shlex.quote(str(DIST / names(arch)[kind]))), where)
    return [p for p in where.rglob("*") if p.is_file() and not p.is_symlink()]


def readelf(option: str, file: Path) -> str:
    return subprocess.check_output(["readelf", "--wide", option, file], text=True)


def exports(option: str, file: Path) -> set[str]:
    pattern = r"(?m) (?:GLOBAL|WEAK) +\w+ +(?!UND)\w+ (\S+)$"
    return set(re.findall(pattern, readelf(option, file)))


def test_checksums_cover_every_artefact() -> None:
    expected = {name for arch in ARCHS for name in names(arch).values()}
    expected |= {SDIST, *MAVEN_FILES}
    checked = shell("sha256sum --check SHA256SUMS", DIST).splitlines()
    assert set(checked) == {f"{name}: OK" for name in expected}
    assert {file.name for file in DIST.iterdir()} == {*expected, "SHA256SUMS"}


@pytest.mark.parametrize("kind", UNPACK)
@pytest.mark.parametrize("arch", ARCHS)
def test_binaries_need_only_glibc_2_17(arch: str, kind: str, tmp_path: Path) -> None:
    files = unpack(kind, arch, tmp_path)
    binaries = [file for file in files if file.read_bytes().startswith(b"\x7fELF")]
    if kind == "jar":
        (library,) = (file for file in binaries if file.parent.name == f"linux-{arch}")
        data = library.read_bytes()
        gate = tmp_path / "gate"
        gate.write_bytes(data[data.index(b"\x7fELF\x02\x01", 1) :])
        binaries = [library, gate]
    assert len(binaries) == 2
    for binary in binaries:
        assert binary.read_bytes()[18] == ELF_MACHINES[arch]
        minors = re.findall(r"GLIBC_2\.(\d+)", readelf("--version-info", binary))
        assert max(map(int, minors)) <= 17
        dynamic = readelf("--dynamic", binary)
        assert set(re.findall(r"Shared library: \[(ld-linux|\w+)", dynamic)) <= GLIBC
        assert ("[libgpudibs.so.0]" in dynamic) == ("libgpudibs.so" in binary.name)
        assert ("NODELETE" in dynamic) == (".so" in binary.name)


@pytest.mark.parametrize("kind", UNPACK)
@pytest.mark.parametrize("arch", ARCHS)
def test_licences_are_included(arch: str, kind: str, tmp_path: Path) -> None:
    files = {file.name: file for file in unpack(kind, arch, tmp_path)}
    assert "Apache License" in files["LICENSE"].read_text()
    assert "hashbrown" in files["RUST-STD.html"].read_text()
    for part in ("serde_json", "nvml-wrapper-sys", "clap_builder", "libunwind"):
        assert part in files["THIRD-PARTY.txt"].read_text()


def test_jar_has_the_same_jni_functions_for_each_architecture(tmp_path: Path) -> None:
    shell(UNPACK["jar"].format(shlex.quote(str(DIST / JAR))), tmp_path)
    native = tmp_path / "org/gpudibs/native"
    first, *others = (
        exports("--dyn-syms", native / f"linux-{arch}/libgpudibs_jni.so")
        for arch in ARCHS
    )
    assert first and all(name.startswith(("Java_", "JNI_")) for name in first)
    assert all(other == first for other in others)


@pytest.mark.parametrize("arch", ARCHS)
def test_static_library_is_small_and_offers_only_the_api(
    arch: str, tmp_path: Path
) -> None:
    unpack("tarball", arch, tmp_path)
    (archive,) = tmp_path.glob("*/lib/libgpudibs.a")
    api = exports("--dyn-syms", archive.with_suffix(".so"))
    assert api and all(name.startswith("gpudibs_") for name in api)
    assert exports("--syms", archive) == api
    assert archive.stat().st_size < 10_000_000


@pytest.mark.parametrize("library", ["libgpudibs.so", "libgpudibs.a"])
def test_optimised_library_is_clean_under_valgrind(
    library: str, tmp_path: Path
) -> None:
    unpack("tarball", platform.machine(), tmp_path)
    source = shlex.quote(str(Path(__file__).with_name("job.c")))
    script = f"""set -e; cd gpudibs*
        cc {source} -Iinclude lib/{library} -pthread -ldl -lm -Wl,-rpath,"$PWD/lib" -o job
        GPUDIBS_DIR=pool GPUDIBS_SIMULATE=dgx-h100 valgrind -q --error-exitcode=9 ./job"""
    assert shell(script, tmp_path) == "0\n1\n"


def test_sdist_is_a_crate_that_leaves_a_dependants_soname_alone(tmp_path: Path) -> None:
    shell(f"tar -xf {shlex.quote(str(DIST / SDIST))}", tmp_path)
    (source,) = tmp_path.iterdir()
    assert (source / "CMakeLists.txt").exists()
    plug = tmp_path / "plug"
    plug.mkdir()
    shutil.copy(source / "Cargo.lock", plug)
    (plug / "lib.rs").write_text("pub use gpudibs::Pool;")
    (plug / "Cargo.toml").write_text(f"""
        package = {{ name = "plug", edition = "2024" }}
        lib = {{ path = "lib.rs", crate-type = ["cdylib"] }}
        dependencies.gpudibs = {{ path = "{source}" }}
    """)
    # In the other tests' directory, this build would replace their libgpudibs.so.
    target = TARGET / "dependant"
    subprocess.run(["cargo", "build", "--target-dir", target], cwd=plug, check=True)
    assert "(SONAME)" not in readelf("--dynamic", target / "debug/libplug.so")
