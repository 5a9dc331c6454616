"""The tarball, the wheel and the jar each run a job on a host of their architecture."""

from artefacts import JAR, names
from guest import Guest

JOB = "run -g 2 -- printenv CUDA_VISIBLE_DEVICES"


def test_tarball_runs_a_job_and_links_both_ways(guest: Guest) -> None:
    guest.run(f"tar -xf /mnt/dist/{names(guest.arch)['tarball']} --strip-components=1")
    assert guest.run(f"bin/gpudibs {JOB}") == "0,1\n"
    guest.run("""
        export PKG_CONFIG_PATH=$PWD/lib/pkgconfig
        gcc -c /mnt/job.c $(pkgconf --cflags gpudibs)
        gcc job.o $(pkgconf --libs gpudibs) -Wl,-rpath,$PWD/lib -o shared
        gcc job.o lib/libgpudibs.a -pthread -ldl -lm -o static
    """)
    assert guest.run("./shared") == "0\n1\n"
    assert guest.run("rm -r lib; ./static") == "0\n1\n"


def test_pip_picks_the_wheel_which_runs_a_job(guest: Guest) -> None:
    guest.run("pip install --no-index --find-links /mnt/dist --target . gpudibs")
    assert guest.run(f"bin/gpudibs {JOB}") == "0,1\n"
    program = """
import gpudibs
with gpudibs.acquire(gpus=2) as lease:
    lease.popen(["printenv", "CUDA_VISIBLE_DEVICES"]).wait()
"""
    assert guest.run(f"python3 -c '{program}'") == "0,1\n"


def test_jar_runs_a_job(guest: Guest) -> None:
    java = f"java -XX:TieredStopAtLevel=1 -cp /mnt/dist/{JAR}:/mnt/classes"
    output = guest.run(f"{java} Worker 2 printenv CUDA_VISIBLE_DEVICES")
    assert "0,1" in output.splitlines()
