"""Every example runs, and every link leads somewhere."""

import languages
import pytest
import transcripts
from pages import PAGES, Page


def is_exempt(example):
    session = example.page.session()
    name = example.markers.get("file")
    is_in_session = example in session or any(
        name and name in it.code for it in session
    )
    return is_in_session or not {"not run", "recipe"}.isdisjoint(example.markers)


EXAMPLES = [
    example for page in PAGES for example in page.examples if not is_exempt(example)
]


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_example_runs(host, example):
    languages.run(host, example)


@pytest.mark.parametrize("page", [it for it in PAGES if it.session()], ids=str)
def test_session_prints_what_the_page_shows(host, page):
    transcripts.play(host, page.session())


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_resolve_and_markers_mark_something(page):
    assert page.broken_links() == []
    assert page.stray_markers == []


def page_of(directory, text):
    (directory / "page.md").write_text(text)
    return Page(directory / "page.md")


def test_broken_links_and_stray_markers_are_found(tmp_path):
    links = (
        "[a](#the-configtoml) [b](page.md#gone) ![c](gone.png) [d](https://example.org)"
    )
    markers = "<!-- not run: -->\n```sh\n```\n\n<!-- file: a.c -->\n\ntext"
    page = page_of(tmp_path, f"# The `config.toml`\n\n|x|\n|-|\n|{links}|\n\n{markers}")
    assert page.broken_links() == ["page.md#gone", "gone.png"]
    assert len(page.stray_markers) == 2
    assert not is_exempt(page.examples[0])


@pytest.mark.parametrize(
    ("language", "code", "finding"),
    [
        ("sh", "gpudibs run --gpu 2 -- true\ntrue", "gave 2"),
        ("sh", "gpudibs run -g 9 -- true && true\ntrue", "gave 125"),
        ("sh", "gpudibs run -g 9 -- ./trial & wait", "trial never started"),
        ("sh", "python train.py || true", "complaint"),
        (
            "sh",
            "gpudibs run -g 2 -- torchrun --nproc-per-node=4 train.py",
            "has 2 GPUs",
        ),
        (
            "sh",
            "gpudibs run -g 2 -- sh -c 'docker run --gpus device=$GPUDIBS_UUIDS i true'",
            "bad --gpus",
        ),
        (
            "sh",
            "docker run --gpus all i gpudibs run -- python train.py",
            r"leases are \[\]",
        ),
        ("sh", "make install", "would change the host"),
        ("sh", "make tset", "No rule"),
        ("sh", "pip --version", "not found"),
        ("python", "gpudibs.acquire(gpu=2)", "gpus"),
        ("toml", "ordre = 'fair'", "unknown key"),
        ("c", "gpudibs_lease_release(lease);", "too few arguments"),
        ("json", '{"devices": [{"index": 0}]}', "uuid"),
        ("ruby", "puts 1", "add a runner"),
    ],
)
def test_wrong_example_fails(host, language, code, finding):
    (example,) = page_of(host.root, f"```{language}\n{code}\n```").examples
    with pytest.raises(AssertionError, match=finding):
        languages.run(host, example)


@pytest.mark.parametrize(
    "session",
    [
        "$ gpudibs run -g 2 -- printenv CUDA_VISIBLE_DEVICES\n0,2",
        "$ gpudibs run -g 9 -- true",
        "$ false\n$ echo $?\n125",
        "$ gpudibs jobs\n1 succeeded",
    ],
)
def test_wrong_output_fails(host, session):
    page = page_of(host.root, f"```console\n{session}\n```")
    with pytest.raises(AssertionError, match="printed"):
        transcripts.play(host, page.session(), patience=0)


def test_only_pids_and_ages_may_differ():
    assert transcripts.matches("(pid 29915) for 2s", "(pid 301) for 1m3s")
    assert not transcripts.matches("mode 2770", "mode 777")
    assert not transcripts.matches("KILL in 30s", "KILL in 5d")
