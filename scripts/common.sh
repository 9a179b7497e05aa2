# Sourced by the other scripts: installs what is missing, and builds.
# shellcheck shell=bash
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${FREDNET_BUILD:-$root/build}")
export FREDNET_BUILD=$build
python=${CONDA_PREFIX:-/usr}/bin/python3 # the one that GDAL's bindings belong to

fail() {
    echo "$*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_debian() {
    local missing=() package
    if ! command -v dpkg-query >/dev/null; then
        echo "This is neither Debian, Ubuntu nor a conda environment, so nothing is installed. Debian's names: $*" >&2
        return
    fi
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}"
    # Two scripts may be here at once, and apt does not wait for its own lock.
    as_root flock /var/lib/apt apt-get update -qq
    as_root flock /var/lib/apt env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# conda_tool COMMAND ARGUMENT...: with whichever of them is installed, from conda-forge.
conda_tool() {
    local tool
    tool=$(type -P mamba micromamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}" | head -n 1 || true)
    "${tool:-conda}" "$@" -y --override-channels -c conda-forge
}

# conda_has NAME, or NAME>=VERSION
conda_has() {
    local name=${1%>=*} found
    found=$(compgen -G "$CONDA_PREFIX/conda-meta/$name-[0-9]*.json") || return
    [ "$1" = "$name" ] || printf '%s\n' "${1#*>=}" "${found##*/"$name"-}" | sort -CV
}

install_conda() {
    local missing=() package
    for package; do
        conda_has "$package" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]} into $CONDA_PREFIX"
    # The solver would otherwise change the environment's GDAL to suit what is added.
    for package in "$CONDA_PREFIX"/conda-meta/{libgdal-core,gdal}-[0-9]*.json; do
        [ ! -e "$package" ] || missing+=("$(basename "${package%-*}" | sed -E 's/-([0-9])/==\1/')")
    done
    conda_tool install -p "$CONDA_PREFIX" "${missing[@]}" || return
    # What activating the environment again would set: the compilers' names, and PROJ's and GDAL's data.
    set +eu
    # shellcheck source=/dev/null
    for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script" >/dev/null; done
    set -eu
}

build_debian=(build-essential cmake ninja-build libgdal-dev gdal-bin libproj-dev libjson-c-dev libxxhash-dev
    libsqlite3-dev libtiff-dev libcairo2-dev fonts-dejavu-core)
build_conda=("gcc>=16" "gxx>=16" "cmake>=4.4" ninja libgdal-core proj json-c xxhash libsqlite libtiff cairo
    fonts-conda-ecosystem)

install_for_building() {
    if [ -n "${CONDA_PREFIX:-}" ]; then install_conda "${build_conda[@]}"; else install_debian "${build_debian[@]}"; fi
}

# use_venv NAME PACKAGE...: makes $python a Python that also has these packages from PyPI.
use_venv() {
    local venv=$build/venv-$1
    shift
    [ -n "${CONDA_PREFIX:-}" ] || install_debian python3-venv
    [ -x "$venv/bin/pip" ] || "$python" -m venv --system-site-packages "$venv"
    python=$venv/bin/python
    "$python" -m pip install -q "$@"
}

install_for_testing() {
    if [ -n "${CONDA_PREFIX:-}" ]; then
        install_conda "${build_conda[@]}" cmocka gdal numpy pytest pytest-xdist distributed pystac openssl pkg-config
        install_conda pytorch-cpu 2>/dev/null || use_venv tests torch
        install_conda rasterio 2>/dev/null || echo "There is no rasterio for this GDAL, so its test is skipped."
        return
    fi
    install_debian "${build_debian[@]}" libcmocka-dev locales time python3-gdal python3-rasterio python3-numpy \
        python3-pytest python3-pytest-xdist python3-distributed openssl pkg-config groff-base zsh fish
    # The oracle needs PyTorch. Debian's is a twentieth of PyPI's size, but some Ubuntu releases lack it.
    "$python" -c "import torch" 2>/dev/null || install_debian python3-torch libopenblas0-pthread || use_venv tests torch
    "$python" -c "import pystac" 2>/dev/null || use_venv tests pystac
}

# build_project [CMAKE_OPTION...]
build_project() {
    # CMake remembers where it found GDAL, which must be the one that runs.
    if [ "$(cat "$build/prefix" 2>/dev/null)" != "${CONDA_PREFIX:-/usr}" ]; then
        mkdir -p "$build"
        rm -rf "$build/CMakeCache.txt" "$build/CMakeFiles"
        echo "${CONDA_PREFIX:-/usr}" >"$build/prefix"
    fi
    cmake -S "$root" -B "$build" -G Ninja --log-level=WARNING ${CONDA_PREFIX:+"-DCMAKE_PREFIX_PATH=$CONDA_PREFIX"} "$@"
    cmake --build "$build"
}
