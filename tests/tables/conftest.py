import pytest

from trialwise.options import Options
from trialwise.tables.table import open_table


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="trials.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture(scope="session")
def read():
    """Opens a table and reads it, so that any refusal comes at once."""

    def read(source, **keywords):
        table = open_table(source, Options.of(**keywords))
        assert table.cells()
        assert table.options
        return table

    return read


@pytest.fixture(scope="session")
def totals(read):
    """The first metric's sum of values and of sizes, by candidate."""

    def totals(source, metric=0, **keywords):
        table = read(source, **keywords) if keywords else source
        text = table.measures[metric].text
        sums = {name: block.sums[text] for name, block in table.cells().blocks.items()}
        return {name: (round(s.y.sum(), 9), round(s.x.sum(), 9)) for name, s in sums.items()}

    return totals
