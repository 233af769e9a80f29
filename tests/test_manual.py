"""What doctests and the site's build leave unchecked in the manual."""

import re
import shlex
from pathlib import Path

import trialwise as tw
from trialwise.cli import main

ROOT = Path(__file__).parent.parent


def read(pattern):
    return "\n".join(path.read_text(encoding="utf-8") for path in ROOT.glob(pattern))


def test_the_readme_shows_the_verdict_of_its_command(tmp_path, monkeypatch, capsys):
    example = re.search(
        r"```csv\n(.*?)```.*?\$ trialwise (.*?[^\\])\n(.*?)```", read("README.md"), re.S
    )
    table, command, shown = example.groups()
    monkeypatch.chdir(tmp_path)
    Path("trials.csv").write_text(table)
    assert main(shlex.split(command.replace("\\\n", ""))) == 0
    assert " ".join(shown.split()) in " ".join(capsys.readouterr().out.split())


def test_every_public_name_has_an_api_entry():
    assert set(tw.__all__) <= set(
        re.findall(r"^::: trialwise\.(\w+)$", read("docs/api/*.md"), re.M)
    )


def test_every_citation_is_in_the_bibliography():
    entries = re.findall(r"^- (.*?) \((\d{4})\)", read("docs/bibliography.md"), re.M)
    sources = {(name, year) for names, year in entries for name in re.findall(r"[\w-]+", names)}
    text = read("docs/*.md") + read("src/**/*.py")
    cited = re.findall(r"([A-Z][\w-]+)(?:'s)?(?: et al\.)?(?: \(|, )((?:19|20)\d\d)[);]", text)
    assert len(cited) > len(entries)
    assert not set(cited) - sources


def test_the_changelog_opens_with_this_release():
    assert re.search(r"^## (.*)", read("CHANGELOG.md"), re.M)[1] == tw.__version__
