#!/usr/bin/env bash
# Source this in the checkout's root. It installs the tools that the tests need, if they are lacking.
# Debian packages are installed as root, or with sudo. nvcc, NVRTC and rust-src go in target/tools.

packages=(g++ clang-22 clang-tools-22 lld-22 llvm-22 libhsa-runtime-dev shellcheck mypy pyflakes3
    libopenmpi-dev openmpi-bin libclang-dev git python3)
cuda_version=13.2
cuda=$PWD/target/tools/cuda

install_packages() {
    local package missing=() as_root=()
    for package in "$@"; do
        if [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
            missing+=("$package")
        fi
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get update -qq || echo "Some package lists could not be updated" >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Debian's main archive has no CUDA. conda-forge does, and so do NVIDIA's own Python packages.
# Arguments: the name, its folder, pip's extras, the subfolder that is used, and conda's packages.
install_from_cuda() {
    local name=$1 folder=$2 extras=$3 subfolder=$4
    [[ ! -e $folder/complete ]] || return 0
    echo "Installing $name in $folder"
    rm -rf "$folder"
    if command -v micromamba >/dev/null; then
        micromamba create -y -q -p "$folder" -c conda-forge "cuda-version=$cuda_version" "${@:5}"
    else
        python3 -m pip --version &>/dev/null || install_packages python3-pip
        python3 -m pip install -q --target "$folder" "cuda-toolkit[$extras]==$cuda_version.*"
        ln -s "nvidia/cu13/$subfolder" "$folder/$subfolder"
    fi
    touch "$folder/complete"
}

# Rust bodies for GPUs need the source of `core`, of this very version.
install_rust_src() {
    local library=lib/rustlib/src/rust/library version folder
    [[ ! -d ${RUST_SRC_PATH:-$(rustc --print sysroot)/$library} ]] || return 0
    version=$(rustc -vV | sed -n 's/^release: //p')
    folder=$PWD/target/tools/rust-src-$version
    if [[ ! -e $folder/complete ]]; then
        echo "Installing rust-src"
        if ! command -v micromamba >/dev/null; then
            rustup component add rust-src
            return
        fi
        micromamba create -y -q -p "$folder" -c conda-forge --no-deps "rust-src=$version"
        touch "$folder/complete"
    fi
    export RUST_SRC_PATH=$folder/$library
}

if command -v apt-get >/dev/null; then
    install_packages "${packages[@]}"
else
    echo "This is not Debian. The tests need the likes of: ${packages[*]}" >&2
fi
if ! command -v nvcc >/dev/null; then
    install_from_cuda nvcc "$cuda" nvcc,crt,nvvm,cudart,cccl bin \
        cuda-nvcc-tools cuda-nvcc-dev_linux-64 cuda-cudart-dev_linux-64
fi
# The tests of families look for it there.
install_from_cuda NVRTC "$PWD/target/tools/nvrtc" nvrtc lib cuda-nvrtc
install_rust_src
