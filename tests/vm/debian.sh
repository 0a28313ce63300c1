#!/bin/bash
# Debian's packages for any architecture, unpacked into folders. It is sourced.
#
# apt works here with a state folder of its own, so the machine's packages, architectures and
# sources stay as they are. The caller sets $arch, and $cache, a folder for that architecture.
# shellcheck disable=SC2154

# private_apt apt-get|apt-cache ARGUMENT...
private_apt() {
    "$1" -qq -o APT::Architecture="$arch" -o APT::Architectures="$arch" \
        -o Dir::State="$cache/apt" -o Dir::State::status="$cache/apt/status" \
        -o Dir::Cache="$cache/apt" -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" \
        -o APT::Install-Recommends=false "${@:2}"
}

# Once a run at most. A source that does not answer matters only if a package is missing then.
update_lists() {
    [[ ${updated-} != "$arch" ]] || return 0
    mkdir -p "$cache"/apt/{lists,archives}/partial
    touch "$cache/apt/status"
    private_apt apt-get update >/dev/null 2>&1 || true
    updated=$arch
}

# Prints the names of the packages, and of all that they depend on.
with_dependencies() {
    private_apt apt-get install --simulate "$@" | awk '$1 == "Inst" { print $2 }'
}

# unpack FOLDER PACKAGE...  No maintainer script runs.
unpack() {
    local folder=$1 archive
    mkdir -p "$folder" "$folder.debs"
    (cd "$folder.debs" && quietly private_apt apt-get download "${@:2}") || return
    for archive in "$folder.debs"/*.deb; do
        dpkg-deb --fsys-tarfile "$archive" |
            tar -x -C "$folder" --keep-directory-symlink --no-same-owner \
                --exclude=./usr/share/{doc,info,locale,man}
    done
    rm -r "$folder.debs"
}

# Prints the newest cloud kernel of a series such as 6.1, or nothing if Debian has none.
kernel_package() {
    private_apt apt-cache search --names-only "^linux-image-${1/./\\.}\.[0-9].*-cloud-$arch\$" |
        cut -d ' ' -f 1 | sort -V | tail -n 1
}
