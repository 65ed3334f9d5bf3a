#!/usr/bin/env bash
# Set up an environment if need be, then run sarjax.
#   ./launch.sh                a small sweep on simulated chips
#   ./launch.sh --FLAG...      experiments.ksweep (from demo.flags, unless --dataset or --flagfile is given)
#   ./launch.sh NAME --FLAG... ksweep, crossval, ablation, robustness, report or extract;
#                              or label, suggest, fit, predict, evaluate or embed
#   ./launch.sh test [ARG...]  the tests
# PYTHON chooses the interpreter, and SARJAX_VENV the environment's folder.
set -euo pipefail
root=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
venv=${SARJAX_VENV:-$root/.venv}

version=$(<"$root/.python-version")

is_recent() { "$1" -c "import sys; sys.exit(sys.version_info < (${version/./, }))" 2>/dev/null; }

find_python() {
    for candidate in ${PYTHON:-python$version python3}; do
        if is_recent "$candidate"; then
            echo "$candidate"
            return
        fi
    done
    echo "error: sarjax needs Python $version; set PYTHON to one" >&2
    return 1
}

if [[ -x $venv/bin/python ]] && ! is_recent "$venv/bin/python"; then
    echo "error: $venv has a Python older than $version; remove it, or set SARJAX_VENV to a new folder" >&2
    exit 1
fi

extras=test
if nvidia-smi -L 2>/dev/null | grep '^GPU' >/dev/null; then extras+=,cuda; fi
wanted="$root $extras $(cksum <"$root/pyproject.toml")"

mkdir -p "$venv"
(
    flock 9  # two first runs must not install at once
    if [[ $(cat "$venv/installed" 2>/dev/null) != "$wanted" ]]; then
        echo "Installing sarjax[$extras] into $venv" >&2
        if [[ ! -x $venv/bin/pip ]]; then
            python=$(find_python)
            "$python" -m venv "$venv"
        fi
        "$venv/bin/python" -m pip install --quiet --editable "${root}[$extras]" >&2
        echo "$wanted" >"$venv/installed"
    fi
) 9>"$venv/lock"

python=$(readlink -f "$venv")/bin/python
case ${1:--} in
test)
    cd "$root"
    export OMP_NUM_THREADS=1  # with a process on each core, BLAS's and OpenMP's threads only spin
    exec "$python" -m pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder "${@:2}"
    ;;
-*)
    [[ " $*" =~ \ --?(dataset|flagfile) ]] || set -- --flagfile="$root/experiments/configs/demo.flags" "$@"
    exec "$python" -m experiments.ksweep "$@"
    ;;
ksweep | crossval | ablation | robustness | report | extract)
    exec "$python" -m "experiments.$1" "${@:2}"
    ;;
label | suggest | fit | predict | evaluate | embed)
    exec "$python" -m sarjax "$@"
    ;;
*)
    echo "error: unknown command '$1'; use test, an experiment or a sarjax command, or give flags" >&2
    exit 2
    ;;
esac
