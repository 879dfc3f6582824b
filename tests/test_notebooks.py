"""The notebooks as they are. `notebooks/rehearse.py` runs their real install too."""

import importlib.metadata
import importlib.util
import json
import runpy
import subprocess
import tomllib

import PIL
import pytest
from helpers import ROOT
from packaging.requirements import Requirement

REHEARSAL = ROOT / "notebooks" / "rehearse.py"


def install(name, monkeypatch, status=0):
    """Runs the install cell as if on a GPU runtime, and returns what it would have asked of pip."""
    cells = json.loads((ROOT / "notebooks" / f"{name}.ipynb").read_text())["cells"]
    (source,) = (text for x in cells if '"pip"' in (text := "".join(x["source"])))
    asked, distributions = [], importlib.metadata.distributions

    def run(command, **_):
        asked.extend(command)
        return subprocess.CompletedProcess(command, status, "", "ResolutionImpossible")

    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", run)
        patch.setattr(importlib.util, "find_spec", lambda _: None)
        owners = {"PIL": ["pillow"], "not_imported": ["scipy"]}
        patch.setattr(importlib.metadata, "packages_distributions", lambda: owners)
        patch.setattr(
            importlib.metadata,
            "distributions",
            lambda name: distributions(name="jax") if name == "jax-cuda12-plugin" else [],
        )
        exec(source, {"INSTALL_FROM": "/my $HOME; checkout"})
    return asked


@pytest.mark.parametrize("name", ["quickstart", "train"])
def test_the_install_keeps_what_is_imported_and_upgrades_jax_with_its_plugin(name, monkeypatch):
    asked = install(name, monkeypatch)
    assert asked[asked.index("--constraint") + 1].read_text() == f"pillow=={PIL.__version__}"
    assert "stylemixer-jax[studio] @ file:///my%20%24HOME%3B%20checkout" in asked
    assert [x for x in asked if str(x).startswith("jax")] == ["jax[cuda12]"]
    with pytest.raises(RuntimeError, match="ResolutionImpossible"):
        install(name, monkeypatch, status=1)


def test_the_project_accepts_the_pillow_and_numpy_that_colab_has_imported():
    colab = dict(x.split("==") for x in runpy.run_path(REHEARSAL)["PACKAGES"].split())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    ours = {x.name: x.specifier for x in map(Requirement, project["dependencies"])}
    assert colab["pillow"] in ours["pillow"] and colab["numpy"] in ours["numpy"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings", "product"),
    [
        ("quickstart", {}, "outputs/stylized.png"),
        (
            "train",
            {'"finetune"': '"smoke"', "STEPS = 0": "STEPS = 3"},
            "runs/my_style/model/model.json",
        ),
    ],
)
def test_notebooks_run(name, settings, product, tmp_path, monkeypatch):
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4)
    for cell in notebook.cells:
        for old, new in settings.items():
            cell.source = cell.source.replace(old, new)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    shown = [x.get("data", {}) for cell in notebook.cells for x in cell.get("outputs", [])]
    assert sum("image/png" in data for data in shown) >= 2
    assert (tmp_path / product).exists()
