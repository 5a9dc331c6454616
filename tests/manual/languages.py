"""How an example of each language is run."""

import configparser
import json
import re
import shlex
import zipfile
import zlib
from functools import partial

import yaml
from host import BUILT, HERE, JAR, JOBS, wait_for

SYSTEM = re.compile(r"\bsudo\b|(?<![\w.}])/(etc|opt|run|usr|var)/")


def surrounded(name, code):
    return (HERE / "surroundings" / name).read_text().replace("/* EXAMPLE */", code)


def install(host):
    prefix = host.home / "installed"
    host.run(["make", "install", f"PREFIX={prefix}"])
    host.env.update(
        CMAKE_PREFIX_PATH=str(prefix), PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig"
    )


def shell(host, code):
    variables = {}
    if "$PID" in code:
        variables["PID"] = str(host.start(["cat"]).pid)
    if gpus := re.search(r"#SBATCH.*--gpus=(\d+)", code):
        mask = ",".join(str(7 - n) for n in range(int(gpus[1])))
        variables.update(SLURM_JOB_ID="1", CUDA_VISIBLE_DEVICES=mask)
    # `set -e` passes over a failure before &&.
    code = re.sub(r"(?m) && (?!.*\|\|)", " || exit; ", code)
    host.shell(code, **variables)


def python(host, code):
    host.write("example.py", code)
    # One that reads a share's size is a job.
    lease = "gpudibs run --gpu-mem 20G --" if "GPUDIBS_GPU_MEM" in code else ""
    command = [
        *lease.split(),
        "python",
        HERE / "surroundings/fragment.py",
        "example.py",
    ]
    host.run(command, PYTEST_XDIST_WORKER="gw0")


def compiled(compiler, standard, suffix):
    def run(host, code):
        command = [
            compiler,
            standard,
            "-Wall",
            "-Wextra",
            "-Werror",
            "-Iinclude",
            f"example.{suffix}",
        ]
        if "int main(" in code:
            host.write(f"example.{suffix}", code)
            host.link("libgpudibs.so.0", BUILT / "libgpudibs.so")
            host.run(
                [*command, "libgpudibs.so.0", "-Wl,-rpath,$ORIGIN", "-o", "example"]
            )
            host.run(["./example"])
        else:
            host.write(f"example.{suffix}", surrounded(f"fragment.{suffix}", code))
            host.run([*command, "-fsyntax-only"])

    return run


def java(host, code):
    host.write("Fragment.java", surrounded("Fragment.java", code))
    host.run(["java", "-XX:TieredStopAtLevel=1", "-cp", JAR, "Fragment.java"])


def cmake(host, code):
    install(host)
    start = "cmake_minimum_required(VERSION 3.16)\nproject(app CXX)\nset(CMAKE_CXX_STANDARD 17)\n"
    host.write("CMakeLists.txt", f"{start}add_executable(app app.cpp)\n{code}")
    host.shell("cmake -B build; cmake --build build; build/app")


def config(host, code):
    host.configure(code)
    result = host.attempt(["gpudibs", "run", "--", "true"])
    assert (result.returncode, result.stderr) == (0, ""), result.stderr


def document(host, code):
    """JSON or JSON Lines. gpudibs must accept a machine file or a ledger."""
    is_lines = all(re.fullmatch(r"\{.*\}", line) for line in code.splitlines())
    first, *_ = map(json.loads, code.splitlines() if is_lines else [code])
    if "ledger" in first:
        ledger(host, code, first)
    elif "devices" in first and set(first) <= {"description", "devices"}:
        host.write("machine.json", code)
        host.shell("gpudibs run --simulate ./machine.json --no-wait -- true")


def ledger(host, code, header):
    body = json.dumps(header["ledger"], separators=(",", ":")).encode()
    checksum = zlib.crc32(header["generation"].to_bytes(8, "little") + body)
    assert (header["length"], header["crc32"]) == (len(body), checksum)
    file = host.root / "pool/allocations.json"
    file.write_text(code)
    host.shell("gpudibs run -- true")
    assert json.loads(file.read_text())["generation"] > header["generation"], (
        "it started afresh"
    )


def workflow(host, code):
    """GitHub Actions steps, each of which passes on the variables in GITHUB_ENV."""
    exported = host.home / "github-env"
    exported.touch()
    for step in yaml.safe_load(code)["steps"]:
        variables = dict(
            line.split("=", 1) for line in exported.read_text().splitlines()
        )
        host.shell(step["run"], GITHUB_ENV=str(exported), **variables)
    assert host.leases() == []


def unit(host, code):
    """A systemd unit, of which only the command is run."""
    sections = configparser.ConfigParser(interpolation=None)
    sections.read_string(code)
    if "Service" in sections:
        command = shlex.split(sections["Service"]["ExecStart"])
        name = command[-1].rpartition("/")[2]
        host.run([*command[:-1], f"./{name}"] if name in JOBS else command)


def spark_properties(host, code):
    """Spark's own settings are left to tests/spark. Ours must name what exists."""
    for name, value in (line.split() for line in code.splitlines() if line):
        if name.startswith("spark.gpudibs."):
            flag = "--" + name.removeprefix("spark.gpudibs.")
            host.run(
                [
                    "gpudibs",
                    "run",
                    flag if value == "true" else f"{flag}={value}",
                    "--name=spark",
                    "--",
                    "true",
                ]
            )
        elif name.endswith("discoveryPlugin"):
            with zipfile.ZipFile(JAR) as jar:
                assert value.replace(".", "/") + ".class" in jar.namelist()
        elif name.endswith("discoveryScript"):
            host.shell(f"sudo make install-built; test -x {value}")


RUNNERS = {
    "c": compiled("cc", "-std=c99", "c"),
    "cmake": cmake,
    "cpp": compiled("c++", "-std=c++17", "cpp"),
    "ini": unit,
    "java": java,
    "json": document,
    "properties": spark_properties,
    "python": python,
    "sh": shell,
    "toml": config,
    "yaml": workflow,
}


def prepare(host, page, code):
    """Gives the host what that code of the page takes for granted."""
    if SYSTEM.search(code):
        host.become_private()
    if "pkg-config" in code:
        install(host)
    for name, content in page.files().items():
        host.write(name, content)


def run(host, example):
    assert example.language in RUNNERS, "add a runner, or mark the block as not run"
    prepare(host, example.page, example.code)
    if example.config():
        host.configure(example.config())
    RUNNERS[example.language](host, example.code)

    complaints = [call for call in host.calls() if "complaint" in call]
    assert not complaints, complaints
    # A request that fails in the background fails no script.
    for job in set(re.findall(r"(?:\./|\b(?=\w+\.py\b))([\w.]+)", example.code)) & set(
        JOBS
    ):
        if "gpudibs submit" in example.code:
            wait_for(job, partial(host.calls, job))
        assert host.calls(job), f"{job} never started"
