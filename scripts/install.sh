#!/bin/sh
# Installs Resight into .venv with an extra of pyproject.toml, as in `sh scripts/install.sh demo`.
#
# On Linux, PyPI's torch does not load without 4 GB of NVIDIA's libraries. So a new .venv takes torch from where TORCH says:
#   pypi    PyPI, with CUDA
#   conda   conda-forge, for the processor alone
#   cpu     PyTorch's own index, for the processor alone
#   auto    pypi beside an NVIDIA GPU or outside Linux, and otherwise the first of conda, cpu and pypi that can be had
set -eu

PYTHON=${PYTHON:-python3}
CONDA_FOLDER=.venv/conda

pip_install() {
    .venv/bin/python -m pip install --quiet "$@"
}

torch_from_pypi() {
    echo "Taking torch from PyPI. On Linux that downloads about 3 GB, mostly for NVIDIA's GPUs."
    "$PYTHON" -m venv .venv
}

# uv knows where PyTorch's index is.
torch_from_cpu() {
    echo "Taking torch for the processor from PyTorch's index."
    "$PYTHON" -m venv .venv &&
        pip_install --constraint constraints.txt uv &&
        .venv/bin/python -m uv pip install --quiet --no-cache --compile-bytecode --constraint constraints.txt \
            --no-deps --torch-backend cpu torch torchvision
}

# conda-forge's torch needs conda-forge's Python, so .venv is made from that one and sees its packages.
# NumPy still comes from PyPI: conda-forge's shares torch's OpenMP, whose limit of threads holds only for one thread.
torch_from_conda() {
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    echo "Taking torch for the processor from conda-forge."
    "$conda" create --quiet --yes --prefix "$PWD/$CONDA_FOLDER" --override-channels --channel conda-forge \
        python=3.11 'pytorch=2.13=cpu_generic*' 'torchvision=0.28=cpu*' &&
        "$CONDA_FOLDER/bin/python" -m venv --system-site-packages .venv &&
        pip_install --constraint constraints.txt --ignore-installed numpy
}

choices() {
    case ${TORCH:-auto} in
    pypi | conda | cpu) echo "$TORCH" ;;
    auto) if [ "$(uname)" != Linux ] || nvidia-smi -L >/dev/null 2>&1; then echo pypi; else echo conda cpu pypi; fi ;;
    *) echo "TORCH is auto, pypi, conda or cpu, not $TORCH" >&2 && return 2 ;;
    esac
}

# The marker outlives a failure or Ctrl-C, so that the next run starts again and does not go on with half an environment.
make_environment() {
    places=$(choices)
    for place in $places; do
        rm -rf .venv
        mkdir .venv
        touch .venv/.unfinished
        if "torch_from_$place"; then
            rm .venv/.unfinished
            return
        fi
    done
    echo "torch cannot be had with TORCH=${TORCH:-auto}, where conda needs micromamba, mamba or conda. Try TORCH=pypi." >&2
    return 1
}

if [ ! -x .venv/bin/python ] || [ -e .venv/.unfinished ]; then
    make_environment
fi

constraints=constraints.txt
if [ -d $CONDA_FOLDER ]; then # its torch is pinned above, and asks for a setuptools of its own
    constraints=.venv/constraints.txt
    grep -Ev '^(torch|torchvision|setuptools)==' constraints.txt >$constraints
fi
# `compat` puts this folder on Python's path. Type checkers then find `resight`, and no mere folder of that name hides it.
pip_install --constraint $constraints --config-settings editable_mode=compat --editable ".[$1]"
