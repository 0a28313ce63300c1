#!/bin/bash
# What a guest boots: a kernel, an initramfs that mounts the disk, and the disk. It is sourced.
# shellcheck disable=SC2154 # the caller sets $root, $arch and $cache

# The -dev packages make the same tree a sysroot for the cross compiler.
system_packages=(
    base-files bash dash coreutils diffutils findutils grep sed mawk procps util-linux mount
    libc-bin busybox-static lua5.4 lua-unit python3 git gzip strace e2fsprogs
    liblua5.4-dev libseccomp-dev libjansson-dev libssl-dev zlib1g-dev
)
modules=(virtio_pci virtio_blk ext4 crc32c overlay loop tcp_diag)

# What installing would have done, as far as the tests need it.
configure_system() {
    ln -s mawk "$1/usr/bin/awk"
    printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/nonexistent:/bin/sh >"$1/etc/passwd"
    printf '%s\n' root:x:0: nogroup:x:65534: >"$1/etc/group"
    echo '127.0.0.1 localhost' >"$1/etc/hosts"
    chmod 1777 "$1"/{tmp,var/tmp}
    rm -f "$1"/usr/lib/python3.*/sitecustomize.py # a link, which would lead to this machine's /etc
    # Emulated, Python takes seconds to start without bytecode.
    /usr/bin/python3 -m compileall -q -s "$1" -p / "$1"/usr/lib/python3.* >/dev/null || true
}

make_system() {
    unpack_system "$1" "${system_packages[@]}"
    configure_system "$1"
}

# copy_modules KERNEL_TREE FOLDER  Numbered, so that a glob lists them in the order of loading.
copy_modules() {
    local release path count=100
    release=$(ls "$1/lib/modules")
    depmod -b "$1" "$release"
    while read -r path; do
        count=$((count + 1))
        xz -dcf "$path" >"$2/$count.ko"
    done < <(modprobe -C /dev/null -d "$1" -S "$release" --show-depends -a "${modules[@]}" |
        awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
}

# make_kernel FOLDER PACKAGE
make_kernel() {
    say "fetching $2"
    mkdir -p "$1"/{modules,tree/usr/lib}
    ln -s usr/lib "$1/tree/lib"
    unpack "$1/tree" "$2"
    cp "$1"/tree/boot/vmlinuz-* "$1/vmlinuz"
    copy_modules "$1/tree" "$1/modules"
    rm -r "$1/tree"
}

# make_initramfs FILE SYSTEM KERNEL
make_initramfs() {
    mkdir -p "$1.tree"/{dev,disk}
    cp -r "$2/bin/busybox" "$3/modules" "$root/tests/vm/init" "$1.tree"
    (cd "$1.tree" && find . | cpio --quiet -o -H newc -R 0:0) >"$1"
    rm -r "$1.tree"
}

# Debian 12's parser knows no `userns` rule. Debian 13's comes with its own C library.
fetch_apparmor() {
    # shellcheck disable=SC2034 # use_sources sets it, and is to leave the caller's alone
    local cache=$cache/trixie sources
    use_sources deb trixie
    cached "$1" unpack_system apparmor
}

# make_disk FILE SYSTEM BUILD [FOLDER]  The system, with the checkout, its build and the folder in /luaexec.
make_disk() {
    local copy=$2/luaexec
    rm -rf "$copy"
    mkdir -p "$copy/build"
    tar -C "$root" -c --exclude=node_modules tests lua policies | tar -C "$copy" -x
    cp "$3"/{luaexec,luaexec.so} "$copy/build"
    [[ -z ${4-} ]] || cp -a "$4" "$copy"
    chmod -R a+rX "$copy"
    quietly mke2fs -F -t ext4 -O ^has_journal -d "$2" "$1" 1G
}
