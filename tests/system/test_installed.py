"""captionrl as a newcomer gets it. These tests install packages and fetch pretrained weights."""

import os
import re
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest

from tests.stores import ROOT, snakemake, write_own_data

pytestmark = pytest.mark.slow


def shell(command, folder, environment):
    done = subprocess.run(["bash", "-ec", command], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout


def test_the_tutorials_work_from_a_wheel_outside_the_checkout(tmp_path):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True)
    venv.create(tmp_path / "venv", with_pip=True)
    # The dependencies are borrowed, as torch takes minutes to install. That leaves out the checkout's own .pth file.
    packages = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "venv"}))
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    environment["PATH"] = f"{tmp_path / 'venv/bin'}:{os.environ['PATH']}"
    shell("pip install -q --no-deps captionrl-*.whl", tmp_path, environment)
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    assert str(packages) in shell("python -c 'import captionrl; print(captionrl.__file__)'", tmp_path, environment)
    write_own_data(tmp_path, 200)
    (tmp_path / "my photos").rename(tmp_path / "photos")
    shutil.copytree(tmp_path / "photos", tmp_path / "holiday", ignore=lambda _, names: sorted(names)[3:])
    shutil.copy(tmp_path / "photos/scene 0.png", tmp_path / "beach.jpg")
    script = ['snakemake() { python -m snakemake "$@"; }']
    for page in ("own-data.md", "photos.md"):
        tutorial = (ROOT / "docs" / page).read_text().partition("\n## ")[0]
        for language, code in re.findall(r"```(sh|python)\n(.*?)```", tutorial, re.DOTALL):
            script.append(code if language == "sh" else f"python - <<'END'\n{code}END")
    output = shell("\n".join(script), tmp_path, environment)
    assert "200 images with 600 captions" in output and "| Att2in2 | SCST" in output
    assert re.search(r"beach.jpg\t.*(circle|triangle|square|star)", output)
    assert len(list(tmp_path.glob("my-project/attention/*.png"))) == 1


def test_the_demo_runs_in_the_conda_environment(tmp_path, monkeypatch):
    """RL must visibly help."""
    if not shutil.which("conda"):
        if not shutil.which("micromamba"):
            pytest.skip("needs conda or micromamba")
        create = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge", "-p", tmp_path / "base"]
        subprocess.run([*create, "conda"], check=True)
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path / 'base/condabin'}")
    try:
        snakemake(tmp_path, "--sdm", "conda", "--configfile", ROOT / "workflow/presets/demo.yaml")
        (python,) = tmp_path.glob(".snakemake/conda/*/bin/python")
        check = "import captionrl, sys, torch; assert torch.version.cuda or sys.platform != 'linux'"
        subprocess.run([python, "-c", check], check=True)
    finally:
        shutil.rmtree(tmp_path / ".snakemake", ignore_errors=True)  # 6 GB.
    scores = pd.read_csv(tmp_path / "results/demo/scores.csv")
    start = scores[scores["method"] == "xe"].set_index("model")["CIDEr"]
    tuned = scores[scores["method"] != "xe"]
    assert len(tuned) == 8 and (tuned["CIDEr"] > tuned["model"].map(start) + 0.3).all() and (start > 3).all()
