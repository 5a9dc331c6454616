"""Projects outside the checkout use what `make install-jar` installed, as the manual says to."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
REPOSITORY = ROOT / "build/jvm/repository"
USE_REPOSITORY = f"-Dmaven.repo.local={REPOSITORY}"
GRADLE = ROOT / "build/gradle"
GRANTED = "4,5\n"


def from_manual(start: str) -> str:
    """The one code block that begins so."""
    manual = (ROOT / "docs/install.md").read_text()
    (block,) = re.findall(rf"```\w+\n({start}.*?)```", manual, re.DOTALL)
    return block


def installed(suffix: str) -> Path:
    header = (ROOT / "include/gpudibs.h").read_text()
    (version,) = re.findall(r'define GPUDIBS_VERSION "(.*)"', header)
    return REPOSITORY / f"org/gpudibs/gpudibs/{version}/gpudibs-{version}{suffix}"


def run(project: Path, *command: str | Path, status: int = 0, **variables: str) -> str:
    pool = {"GPUDIBS_DIR": str(project / "pool"), "GPUDIBS_SIMULATE": "dgx-h100"}
    done = subprocess.run(
        command,
        cwd=project,
        env={**os.environ, **pool, **variables},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def build_with_maven(project: Path, relocation: str = "") -> list[str]:
    """Makes one jar of the project and all that it depends on, and lists that."""
    pom = project / "pom.xml"
    text = pom.read_text().replace("<!-- DEPENDENCY -->", from_manual("<dependency>"))
    pom.write_text(text.replace("<!-- RELOCATION -->", relocation))
    goals = ["compiler:compile", "jar:jar", "shade:shade"]
    run(project, "mvn", "--batch-mode", "--quiet", USE_REPOSITORY, *goals)
    return names_in(project / "target/app.jar")


def run_jar(project: Path, status: int = 0) -> str:
    return run(project, "java", "-cp", "target/app.jar", "app.Main", status=status)


def names_in(jar: Path) -> list[str]:
    with zipfile.ZipFile(jar) as archive:
        return archive.namelist()


@pytest.fixture
def project(tmp_path: Path) -> Path:
    return shutil.copytree(HERE / "project", tmp_path / "project")


def test_sources_and_javadoc_cover_every_class_and_hold_no_library() -> None:
    sources = names_in(installed("-sources.jar"))
    for name in names_in(installed(".jar")):
        if name.endswith(".class") and "$" not in name:
            assert name.replace(".class", ".java") in sources
    assert not [name for name in sources if name.endswith(".so")]
    pages = {Path(name).name for name in names_in(installed("-javadoc.jar"))}
    assert {"index.html", "Pool.html", "StopNotice.html"} <= pages


def test_maven_project_runs_a_job_and_gets_no_other_dependency(project: Path) -> None:
    classes = [name for name in build_with_maven(project) if name.endswith(".class")]
    assert all(name.startswith(("app/", "org/gpudibs/")) for name in classes)
    assert run_jar(project) == GRANTED


def test_relocated_jar_says_how_to_exclude_it_and_then_works(project: Path) -> None:
    relocation = from_manual("<relocation>")
    (exclusion,) = re.findall("<exclude>.*</exclude>", relocation)
    careless = shutil.copytree(project, project.with_name("careless"))
    names = build_with_maven(careless, relocation.replace(exclusion, ""))
    assert "org/gpudibs/Pool.class" not in names
    assert exclusion in run_jar(careless, status=1)

    build_with_maven(project, relocation)
    assert run_jar(project) == GRANTED


@pytest.mark.skipif(os.geteuid() != 0, reason="a network namespace needs root")
def test_gradle_project_runs_a_job_and_gets_no_other_dependency(project: Path) -> None:
    (project / "pom.xml").unlink()
    (project / "settings.gradle.kts").write_text('rootProject.name = "app"\n')
    (project / "build.gradle.kts").write_text(
        'plugins { application }\napplication { mainClass = "app.Main" }\n'
        + from_manual("repositories")
    )
    # Gradle listens on every interface, so it gets a network of its own.
    private = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    options = ["--offline", "--no-daemon", USE_REPOSITORY]
    homes = {
        "JAVA_HOME": str(GRADLE / "lib/jvm"),
        "GRADLE_USER_HOME": str(project.with_name("gradle-home")),
    }
    run(project, *private, GRADLE / "bin/gradle", *options, "installDist", **homes)
    app = project / "build/install/app"
    assert set(os.listdir(app / "lib")) == {"app.jar", installed(".jar").name}
    assert run(project, app / "bin/app", **homes) == GRANTED
