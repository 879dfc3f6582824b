"""Runs each notebook from its install cell, in a fresh environment with Colab's versions.

    python3.13 notebooks/rehearse.py [quickstart] [train]

It needs only Python and the network. Colab's own module, and so uploads and Drive, are left out.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
NOTEBOOKS = ("quickstart", "train")

# The CPU runtime of 19 August 2026, from pip-freeze.txt in github.com/googlecolab/backend-info:
# the kernel, and what this project would otherwise install at a newer version.
PYTHON = (3, 13)
PACKAGES = """
    absl-py==1.4.0 array_record==0.8.3 etils==1.14.0 filelock==3.32.3 flax==0.11.2 fsspec==2025.3.0
    gradio==6.24.0 grain==0.2.18 huggingface_hub==1.27.0 ipykernel==6.17.1 ipython==7.34.0
    jax==0.7.2 jaxlib==0.7.2 jupyter_client==7.4.9 matplotlib==3.10.0 ml_dtypes==0.6.0
    nbclient==0.10.4 numpy==2.1.3 optax==0.2.8 orbax-checkpoint==0.12.4 pandas==2.2.3 pillow==11.3.0
    pip==24.1.2 platformdirs==4.11.3 protobuf==5.29.6 psutil==5.9.5 pyzmq==26.2.1 rich==13.9.4
    safetensors==0.8.0 scipy==1.16.3 tensorstore==0.1.85 tornado==6.5.7 tqdm==4.67.3
    traitlets==5.7.1 typing_extensions==4.16.0
"""
# Colab's kernel has imported packages like these before the first cell.
FIRST = "import google.protobuf.message, matplotlib.pyplot, numpy, pandas, PIL.Image"
LAST = """
from importlib.metadata import version
for name, module in {"numpy": numpy, "pillow": PIL, "protobuf": google.protobuf}.items():
    assert version(name) == module.__version__, f"{name} was replaced under the kernel"
print({x: version(x) for x in ("jax", "flax", "orbax-checkpoint", "numpy", "pillow")})
"""


def rehearse(name: str, folder: Path) -> None:
    tools = folder / "environment" / "bin"
    env = {key: x for key, x in os.environ.items() if key != "PYTHONPATH"}
    env["PATH"] = f"{tools}{os.pathsep}{env['PATH']}"

    def run(*arguments: str) -> None:
        subprocess.run([tools / "python", "-m", *arguments], cwd=folder, env=env, check=True)

    venv.create(tools.parent, with_pip=True)
    run("pip", "install", "--quiet", "--no-compile", *PACKAGES.split())

    notebook = json.loads((CHECKOUT / "notebooks" / f"{name}.ipynb").read_text())
    settings = next(cell for cell in notebook["cells"] if cell["cell_type"] == "code")
    settings["source"] = f"{FIRST}\nINSTALL_FROM = {str(CHECKOUT)!r}"
    notebook["cells"].append(settings | {"id": "versions", "source": LAST})
    (folder / "copy.ipynb").write_text(json.dumps(notebook))
    run("jupyter", "execute", "--inplace", "copy.ipynb")

    cells = json.loads((folder / "copy.ipynb").read_text())["cells"]
    pictures = sum("image/png" in x.get("data", {}) for c in cells for x in c.get("outputs", []))
    if not pictures:
        sys.exit(f"{name}: no picture was shown")
    print(f"{name}: {pictures} pictures, with", "".join(cells[-1]["outputs"][0]["text"]), end="")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="*", choices=NOTEBOOKS, help="default: both")
    if sys.version_info[:2] != PYTHON:
        parser.error(f"Colab has Python {PYTHON[0]}.{PYTHON[1]}; run this with that")
    for name in parser.parse_args().notebooks or NOTEBOOKS:
        with tempfile.TemporaryDirectory() as folder:
            rehearse(name, Path(folder))
