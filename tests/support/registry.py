"""Fills FOLDER, which URL serves, with the packages `old` and `new` for every kind of registry."""

import base64
import hashlib
import io
import json
import sys
import tarfile
import zipfile
from pathlib import Path

FOLDER, URL = Path(sys.argv[1]), sys.argv[2]


def put(path, contents):
    (FOLDER / path).parent.mkdir(parents=True, exist_ok=True)
    (FOLDER / path).write_bytes(contents.encode() if isinstance(contents, str) else contents)


def tarball(top, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size, entry.mode, entry.mtime = len(text), 0o755, 1600000000
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def npm(name):
    about = {"name": name, "version": "1.0.0"}
    code = {"index.js": "require('./say.js')", "say.js": f"console.log('{name}')"}
    packed = tarball("package", {"package.json": json.dumps(about)} | code)
    about["dist"] = {
        "tarball": f"{URL}/npm/files/{name}.tgz",
        "integrity": "sha512-" + base64.b64encode(hashlib.sha512(packed).digest()).decode(),
        "shasum": hashlib.sha1(packed).hexdigest(),
    }
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": about}}
    put(f"npm/files/{name}.tgz", packed)
    put(f"npm/{name}", json.dumps(listing | {"time": {"1.0.0": "2020-01-01T00:00:00Z"}}))


def corepack(name):
    version = {"old": "8.0.0", "new": "8.0.1"}[name]
    about = json.dumps({"name": "pnpm", "version": version, "bin": {"pnpm": "bin/pnpm.cjs"}})
    files = {"package.json": about, "bin/pnpm.cjs": f"console.log('{name}')"}
    put(f"corepack/pnpm/-/pnpm-{version}.tgz", tarball("package", files))
    dist = {"tarball": f"{URL}/corepack/pnpm/-/pnpm-{version}.tgz"}
    put(f"corepack/pnpm/{version}", json.dumps({"dist": dist}))


def python(name):
    info, wheel = f"{name}-1.0.dist-info", f"{name}-1.0-py3-none-any.whl"
    files = {
        f"{name}.py": f"print('{name}')\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    packed = zipped(files)
    put(f"pypi/{name}/{wheel}", packed)
    link = f'<a href="{wheel}#sha256={hashlib.sha256(packed).hexdigest()}">{wheel}</a>'
    put(f"pypi/{name}/index.html", "<!DOCTYPE html>" + link)


def cargo(name):
    manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\n'
    code = f'pub const NAME: &str = "{name}";'
    packed = tarball(f"{name}-1.0.0", {"Cargo.toml": manifest, "src/lib.rs": code})
    about = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    put(f"cargo/{name}/1.0.0/download", packed)
    about["cksum"] = hashlib.sha256(packed).hexdigest()
    put(f"cargo/index/3/{name[0]}/{name}", json.dumps(about) + "\n")
    put("cargo/index/config.json", json.dumps({"dl": f"{URL}/cargo"}))


def go(name):
    module, code = f"example.com/{name}", f'package {name}pkg\nconst Name = "{name}"\n'
    put(f"go/{module}/@v/list", "v1.0.0\n")
    put(f"go/{module}/@v/v1.0.0.info", '{"Version":"v1.0.0"}')
    put(f"go/{module}/@v/v1.0.0.mod", f"module {module}\n")
    put(f"go/{module}/@v/v1.0.0.zip", zipped({f"{module}@v1.0.0/code.go": code}))


def maven(name):
    for artifact, kind in [(name, "jar"), (f"{name}-bom", "pom")]:
        pom = (
            "<project><modelVersion>4.0.0</modelVersion><groupId>demo</groupId>"
            f"<artifactId>{artifact}</artifactId><version>1</version>"
            f"<packaging>{kind}</packaging></project>"
        )
        put(f"maven/demo/{artifact}/1/{artifact}-1.pom", pom)
    put(f"maven/demo/{name}/1/{name}-1.jar", zipped({"name": name}))


for kind in (npm, corepack, python, cargo, go, maven):
    kind("old")
    kind("new")
