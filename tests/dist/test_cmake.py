"""A CMake project outside the checkout builds gpudibs as part of itself."""

import subprocess
from pathlib import Path

import pytest
from artefacts import PROJECT, TARGET

# Every build then reuses what the other tests built.
OPTIONS = ("-DGPUDIBS_CARGO_PROFILE=dev", f"-DGPUDIBS_CARGO_TARGET_DIR={TARGET}")
FETCH_CONTENT = f"""
include(FetchContent)
FetchContent_Declare(gpudibs SOURCE_DIR "{PROJECT}")
FetchContent_MakeAvailable(gpudibs)
"""
ADD_SUBDIRECTORY = f'add_subdirectory("{PROJECT}" gpudibs EXCLUDE_FROM_ALL)'
APP = """
cmake_minimum_required(VERSION 3.14)
project(app C)
{gpudibs}
foreach(kind gpudibs static)
  add_executable(app-${{kind}} "{source}")
  target_link_libraries(app-${{kind}} PRIVATE gpudibs::${{kind}})
endforeach()
add_custom_target(job COMMAND gpudibs::cli run --devices 3 -- printenv CUDA_VISIBLE_DEVICES)
"""


def run(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "my app").mkdir()
    monkeypatch.chdir(tmp_path / "my app")
    monkeypatch.setenv("GPUDIBS_DIR", str(tmp_path / "pool"))
    monkeypatch.setenv("GPUDIBS_SIMULATE", "dgx-h100")


@pytest.mark.parametrize(
    "gpudibs", [FETCH_CONTENT, ADD_SUBDIRECTORY], ids=["fetch", "subdirectory"]
)
def test_project_gets_both_libraries_and_the_command(gpudibs: str) -> None:
    source = Path(__file__).with_name("job.c")
    Path("CMakeLists.txt").write_text(APP.format(gpudibs=gpudibs, source=source))
    run("cmake", "-B", "out", *OPTIONS)
    run("cmake", "--build", "out")
    assert run("out/app-gpudibs") == run("out/app-static") == "0\n1\n"

    again = run("cmake", "--build", "out", "--target", "all", "job")
    assert "3" in again.splitlines()
    assert "Building" not in again and "Linking" not in again
    run("cmake", "--install", "out", "--prefix", "installed")
    assert not Path("installed").exists()


def test_on_its_own_it_installs_what_make_does() -> None:
    run("cmake", "-S", PROJECT, "-B", "out", *OPTIONS)
    run("cmake", "--build", "out")
    run("cmake", "--install", "out", "--prefix", "by-cmake")
    by_make = Path("by-make").absolute()
    run("make", "-C", PROJECT, "install", "CARGO_PROFILE=dev", f"PREFIX={by_make}")
    assert run("diff", "--recursive", "--no-dereference", "by-cmake", by_make) == ""
