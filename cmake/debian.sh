#!/bin/bash
# Debian's packages for any architecture, unpacked into folders. It is sourced.
#
# apt works here with a state folder of its own, so the machine's packages, architectures and
# sources stay as they are. The caller sets $arch, and $cache, a folder for that architecture.
# shellcheck disable=SC2154

declare -A processors=([amd64]=x86_64 [arm64]=aarch64)
sources=()

is_native() { [[ $arch == "$(dpkg --print-architecture)" ]]; }

# private_apt apt-get|apt-cache ARGUMENT...
private_apt() {
    "$1" -qq -o APT::Architecture="$arch" -o APT::Architectures="$arch" \
        -o Dir::State="$cache/apt" -o Dir::State::status="$cache/apt/status" \
        -o Dir::Cache="$cache/apt" -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" \
        -o APT::Install-Recommends=false "${sources[@]}" "${@:2}"
}

# use_sources deb|deb-src RELEASE  From the machine's own mirror, in place of the machine's sources.
use_sources() {
    local mirror
    # shellcheck disable=SC2016 # a field of apt's
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    mkdir -p "$cache/apt"
    echo "$1 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $2 main" >"$cache/apt/list"
    sources=(-o Dir::Etc::SourceList="$cache/apt/list" -o Dir::Etc::SourceParts=-)
}

# Once a run at most. A source that does not answer matters only if a package is missing then.
update_lists() {
    [[ ${updated-} != "$cache" ]] || return 0
    mkdir -p "$cache"/apt/{lists,archives}/partial
    touch "$cache/apt/status"
    private_apt apt-get update >/dev/null 2>&1 || true
    updated=$cache
}

# cached FOLDER MAKER [ARGUMENT...]  The maker fills a draft, so a broken run leaves no half.
cached() {
    [[ ! -e $1 ]] || return 0
    rm -rf "$1.draft" "$1.draft.debs"
    update_lists
    "$2" "$1.draft" "${@:3}"
    mv "$1.draft" "$1"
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

# unpack_system FOLDER PACKAGE...  With all that they depend on, and a merged /usr.
unpack_system() {
    local folder packages
    say "fetching a Debian system for $arch"
    for folder in bin sbin lib lib64; do
        mkdir -p "$1/usr/$folder"
        ln -s "usr/$folder" "$1/$folder"
    done
    mapfile -t packages < <(with_dependencies "${@:2}")
    unpack "$1" "${packages[@]}"
}

# configure_cross BUILD_FOLDER SYSTEM [CMAKE OPTION...]
configure_cross() {
    local triple=${processors[$arch]}-linux-gnu
    need_packages "gcc-${triple//_/-}"
    PKG_CONFIG_SYSROOT_DIR=$2 PKG_CONFIG_LIBDIR=$2/usr/lib/$triple/pkgconfig \
        quietly cmake -S "$root" -B "$1" -DCMAKE_SYSROOT="$2" "${@:3}" \
        -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="${processors[$arch]}" \
        -DCMAKE_C_COMPILER="$triple-gcc" -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER
}

# Prints the newest cloud kernel of a series such as 6.1, or nothing if Debian has none.
kernel_package() {
    private_apt apt-cache search --names-only "^linux-image-${1/./\\.}\.[0-9].*-cloud-$arch\$" |
        cut -d ' ' -f 1 | sort -V | tail -n 1
}
