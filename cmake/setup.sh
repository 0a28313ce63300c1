#!/bin/bash
# What `try`, tests/run and .ci/run share: getting packages, and building. It is sourced.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=${LUAEXEC_BUILD:-$root/build}

# shellcheck disable=SC2034 # for the scripts that source this
build_packages=(cmake make gcc libc6-dev pkg-config lua5.4 liblua5.4-dev libseccomp-dev libjansson-dev libssl-dev zlib1g-dev)
test_packages=(
    lua-unit bubblewrap util-linux bsdutils procps file strace git curl jq openssl
    python3 python3-venv python3-pip python3-setuptools python3-wheel g++ dpkg-dev groff-base lowdown
    golang-go cargo openssh-client gnupg podman runc busybox-static musl-tools
    ccache squid socat gh maven pre-commit python3-poetry ruby zsh fish
)
command -v node >/dev/null || test_packages+=(nodejs npm)
command -v javac >/dev/null || test_packages+=(default-jdk-headless)
# shellcheck disable=SC2034
vm_packages=(e2fsprogs kmod cpio xz-utils python3 qemu-system-x86)

say() { echo "luaexec: $*" >&2; }

# In the order of the columns of cmake/packages: how each installs, and how it is asked what it has.
managers=(dnf pacman apk zypper)
installers=("dnf install" "pacman -S --needed" "apk add" "zypper install")
queries=("rpm -q --whatprovides" "pacman -T" "apk info -e" "rpm -q --whatprovides")

# names_in COLUMN PACKAGE  Prints what that package manager calls it, or "-".
names_in() {
    local row
    while read -ra row; do
        [[ ${row[0]-} == "$2" ]] || continue
        row=("${row[$1 + 1]//=/$2}")
        echo "${row[0]//,/ }"
        return
    done <"$root/cmake/packages"
    echo -
}

# name_missing COLUMN PACKAGE...  The build goes on, since a user may have them by other means.
name_missing() {
    local package name missing=() unknown=()
    for package in "${@:2}"; do
        for name in $(names_in "$1" "$package"); do
            if [[ $name == - ]]; then
                unknown+=("$package")
            elif [[ " ${missing[*]} " != *" $name "* ]] && ! ${queries[$1]} "$name" &>/dev/null; then
                missing+=("$name")
            fi
        done
    done
    ((${#missing[@]} == 0)) || say "to get what is missing, run as root: ${installers[$1]} ${missing[*]}"
    ((${#unknown[@]} == 0)) || say "no ${managers[$1]} package is known for what Debian calls: ${unknown[*]}"
}

name_packages() {
    local column
    for column in "${!managers[@]}"; do
        command -v "${managers[column]}" >/dev/null || continue
        name_missing "$column" "$@"
        return
    done
    [[ -e $build/CMakeCache.txt ]] || say "this needs what Debian calls: $*"
}

# Installs the Debian packages that are missing. Elsewhere it only names them.
need_packages() {
    local missing=() package as_root=()
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        name_packages "$@"
        return
    fi
    for package; do
        dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        as_root=(sudo)
        command -v sudo >/dev/null || { say "please install: ${missing[*]}" && return 1; }
    fi
    say "installing${as_root:+, with sudo}: ${missing[*]}"
    "${as_root[@]}" apt-get update -qq >&2 </dev/null || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >&2 </dev/null
}

# Shows a command's output only if it fails.
quietly() {
    local log
    log=$("$@" 2>&1 </dev/null) || { echo "$log" >&2 && return 1; }
}

build_targets() {
    if [[ ! -e $build/Makefile && ! -e $build/build.ninja ]]; then
        say "building in $build"
        quietly cmake -S "$root" -B "$build" || return
    fi
    quietly cmake --build "$build" --parallel "$(nproc)" --target "$@"
}
