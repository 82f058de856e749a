import re

import pandas as pd
import pytest
import yaml

from captionrl.config.reference import reference
from captionrl.errors import UserError
from captionrl.models.att2in2 import Att2in2
from captionrl.run_inputs import RunInputs
from captionrl.training.loop import train
from tests.stores import ROOT, plan_of, prepared_run

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("config/*.md")]


def test_the_configuration_page_is_current():
    assert (ROOT / "docs/configuration.md").read_text().strip() == reference()


def test_links_lead_to_files():
    links = [
        (page, link) for page in PAGES for link in re.findall(r'(?:\]\(|src=")(?!http)([^)#"]+)', page.read_text())
    ]
    assert len(links) > 20 and not [(page.name, link) for page, link in links if not (page.parent / link).exists()]


@pytest.mark.parametrize("page", ["README.md", "docs/results.md"])
def test_the_tables_shown_are_the_committed_results(page):
    committed = [path.read_text() for path in ROOT.glob("results/coco-small*/tables/*.md")]
    shown = re.findall(r"^\| (?:Model|Run|Setting) .*?\n\n.*?\n", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert shown and all(table in committed for table in shown)


@pytest.mark.parametrize("page", ["methods", "comparing", "reproduce", "rating"])
def test_the_settings_shown_are_valid(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "theirs.json").touch()
    shown = re.findall(r"```yaml\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    assert shown and all(plan_of(yaml.safe_load(settings)).runs for settings in shown)


def test_the_examples_of_extending_train(tmp_path, monkeypatch):
    page = (ROOT / "docs/extending.md").read_text()
    for name, code in re.findall(r"```python\n# (\S+)\n(.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    settings = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    train(prepared_run(tmp_path, "plain/xe", settings, {"runs": ["plain/xe"]}))
    train(run := prepared_run(tmp_path, "plain/weighted", settings))
    log = pd.read_csv(run.folder / "train.csv")
    assert run.method.temperature == 0.2 and (log["reward"] > 0).all() and (log["weight"] == 0.2).all()
    assert len((tmp_path / "my_objectives.py").read_text().splitlines()) < 40
    assert type(RunInputs(run, None).blueprint.build()).__bases__ == (Att2in2,)
    with pytest.raises(UserError, match="nearest valid one is 'temperature'"):
        prepared_run(tmp_path, "plain/weighted", settings, {"methods": {"weighted": {"temprature": 1}}})
