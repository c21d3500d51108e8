"""Tiny libraries, archives and a server, in place of runtimes, NVIDIA's software and GitHub."""

import hashlib
import io
import os
import platform
import subprocess
import tarfile
import threading
import zipfile
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.cli import Ortune, require

ARM = platform.machine() in ("aarch64", "arm64")
HERE, ELSEWHERE = ("linux-arm64", "linux-x64") if ARM else ("linux-x64", "linux-arm64")
PROCESSORS = {"linux-x64": ("x86_64", "x64", 62), "linux-arm64": ("aarch64", "aarch64", 183)}

# No release has these versions, so the catalogue has no hash for them.
OLD, NEW = "1.24.90", "1.24.91"

# Every stand-in writes its name to the file LOAD_LOG when it is loaded.
PRELUDE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
__attribute__((constructor)) static void note(void) {
  FILE* log = getenv("LOAD_LOG") ? fopen(getenv("LOAD_LOG"), "a") : NULL;
  if (log) { fputs(NAME "\n", log); fclose(log); }
}
"""

# The real runtime does the work, under another version.
RUNTIME = r"""
typedef struct { void* api; const char* (*version)(void); } Base;
static const char* version(void) { return "%s"; }
const Base* OrtGetApiBase(void) {
  static Base base;
  base = *((Base* (*)(void))dlsym(dlopen("%s", RTLD_NOW), "OrtGetApiBase"))();
  base.version = version;
  return &base;
}
"""

# STAND_IN_GPU is `DRIVER MAJOR MINOR`, `DRIVER` for no GPU, `mismatch` or `crash`.
NVML = r"""
static char driver[32];
static int major, minor;
int nvmlInit_v2(void) {
  sscanf(getenv("STAND_IN_GPU"), "%31s %d %d", driver, &major, &minor);
  if (!strcmp(driver, "crash")) raise(SIGSEGV);
  return strcmp(driver, "mismatch") ? 0 : 18;
}
const char* nvmlErrorString(int code) { return "Driver/library version mismatch"; }
int nvmlSystemGetDriverVersion(char* text, unsigned size) { strcpy(text, driver); return 0; }
int nvmlDeviceGetCount_v2(unsigned* count) { *count = major > 0; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) { return 0; }
int nvmlDeviceGetName(void* device, char* text, unsigned n) { strcpy(text, "Stand-in"); return 0; }
int nvmlDeviceGetCudaComputeCapability(void* device, int* first, int* second) {
  *first = major; *second = minor; return 0;
}
"""

# For LD_PRELOAD. At a process's change to the disk number KILL_AT it dies, and from the change
# number FULL_AT on the disk is full.
FAULTS = r"""
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
static int limit(const char* name) { return getenv(name) ? atoi(getenv(name)) : 1 << 30; }
static int fails(int takes_space) {
  static int count;
  if (++count == limit("KILL_AT")) raise(SIGKILL);
  if (!takes_space || count < limit("FULL_AT")) return 0;
  return errno = ENOSPC;
}
static int is_file(int fd) { struct stat s; return !fstat(fd, &s) && S_ISREG(s.st_mode); }
#define WRAP(type, name, parameters, arguments, failure) \
  type name parameters { \
    return failure ? -1 : ((type (*) parameters)dlsym(RTLD_NEXT, #name)) arguments; \
  }
WRAP(ssize_t, write, (int f, const void* b, size_t n), (f, b, n), is_file(f) && fails(1))
WRAP(int, fsync, (int f), (f), fails(1))
WRAP(int, mkdir, (const char* p, mode_t m), (p, m), access(p, F_OK) && fails(1))
WRAP(int, rename, (const char* a, const char* b), (a, b), fails(1))
WRAP(int, remove, (const char* p), (p), fails(0))
WRAP(int, unlinkat, (int f, const char* p, int flags), (f, p, flags), fails(0))
"""


def exporting(*names):
    return "".join(f"void {name}(void) {{}}\n" for name in names)


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Libraries:
    """Compiles each library once, and returns its content."""

    def __init__(self, folder, real_runtime):
        self.folder = folder
        self.real_runtime = real_runtime

    def path(self, name, source="", needs=()):
        path = self.folder / sha256(repr((source, needs)).encode())[:16] / name
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            flags = ["-shared", "-fPIC", f'-DNAME="{name}"', f"-Wl,-soname,{name},--no-as-needed"]
            command = [require("cc"), *flags, "-o", path, *map(self.path, needs), "-xc", "-"]
            subprocess.run([*command, "-ldl"], input=PRELUDE + source, text=True, check=True)
        return path

    def library(self, name, source="", needs=(), target=HERE):
        content = bytearray(self.path(name, source, needs).read_bytes())
        content[18] = PROCESSORS[target][2]  # One for another platform is read, but never run.
        return bytes(content)

    def cpu(self, version=OLD, target=HERE, extra=""):
        """The files of a runtime, by name."""
        source = RUNTIME % (version, self.real_runtime) + extra
        content = self.library("libonnxruntime.so.1", source, target=target)
        return {f"libonnxruntime.so.{version}": content, "LICENSE": b"MIT"}

    def cuda(self, *needs, version=OLD):
        name = "libonnxruntime_providers_cuda.so"
        files = self.cpu(version, extra=exporting("OrtSessionOptionsAppendExecutionProvider_CUDA"))
        return files | {name: self.library(name, exporting("GetProvider"), needs)}


def unpacked(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def tgz(files, links=()):
    """Laid out like a release archive. A link is its name, its target and its type."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name if "/" in name else f"onnxruntime/lib/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
        for name, target, kind in links:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = kind, target
            archive.addfile(entry)
    return buffer.getvalue()


def wheel(folder, package, version, files, target=HERE):
    stem = f"{package.replace('-', '_')}-{version}"
    tag = f"py3-none-manylinux_2_28_{PROCESSORS[target][0]}"
    path = folder / f"{stem}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            archive.writestr(name if "/" in name else f"package/lib/{name}", content)
        metadata = f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n"
        archive.writestr(f"{stem}.dist-info/METADATA", metadata)
        archive.writestr(f"{stem}.dist-info/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")
        archive.writestr(f"{stem}.dist-info/RECORD", "")
    return path


class Project(Ortune):
    """An empty store, no lock file yet, and a pip that sees nothing but the folder `links`."""

    def __init__(self, folder):
        super().__init__(folder / "store")
        self.lock = folder / "ortune.lock"
        self.links = unpacked(folder / "links", {})
        self.env |= {"ORTUNE_LOCK": str(self.lock), "PIP_CONFIG_FILE": os.devnull}
        self.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(self.links)}

    def install(self, *args):
        """Returns the first runtime that it reports."""
        return self.json("runtime", "install", *args)["runtimes"][0]

    def refuses(self, code, *args):
        return self.fails(code, "runtime", "install", *args)

    def verified(self):
        """The ids of what is in the store, which must all verify."""
        return [each["id"] for each in self.json("runtime", "verify")["runtimes"]]

    def stored_files(self):
        """But for the empty ones that only serve as locks."""
        files = [path for path in self.home.rglob("*") if path.is_file()]
        return sorted(path.name for path in files if path.suffix not in (".lock", ".lease"))

    def pin_wheel(self, flavour, package, files, version=OLD):
        """Pins a stand-in as if it were the official wheel, and lets pip find it."""
        path = wheel(self.links, package, version, files)
        pin = {"platform": HERE, "flavour": flavour, "version": version, "source": "wheel"}
        pin |= {"origin": path.name, "sha256": sha256(path.read_bytes())}
        text = self.lock.read_text() if self.lock.exists() else "ortune_lock = 1\n"
        lines = "".join(f'{key} = "{value}"\n' for key, value in pin.items())
        self.lock.write_text(f"{text}[[runtime]]\n{lines}")

    def pin_nvidia_wheels(self, libraries):
        """Each package for CUDA 12 gets one library, such as `libstandin_cublas.so.1`."""
        listed = self.json("runtime", "list", "--available")["runtimes"]
        packages = [each["flavour"] for each in listed if each["flavour"].endswith("-cu12")]
        for package in packages:
            name = f"libstandin_{package.split('-')[-2]}.so.1"
            self.pin_wheel(package, package, {name: libraries.library(name)}, "12.0")
        return packages

    def add_driver(self, libraries, gpu):
        files = {"libnvidia-ml.so.1": libraries.library("libnvidia-ml.so.1", NVML)}
        files["libcuda.so.1"] = libraries.library("libcuda.so.1")
        folder = unpacked(self.home.parent / "driver", files)
        self.env |= {"LD_LIBRARY_PATH": str(folder), "STAND_IN_GPU": gpu}
        self.env.pop("CUDA_VISIBLE_DEVICES", None)
        return folder


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.requests.append(path)
        content = server.files.get(path, b"")
        fault = server.faults[path].popleft() if server.faults[path] else None
        self.send_response(200 if path in server.files else 404)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if fault else content)
        if fault == "stall":
            server.stalled.set()
            self.rfile.read()  # Until the client is gone.


class Releases(ThreadingHTTPServer):
    """Serves `files` on the loopback address. `faults` queues a `cut` or a `stall` for a path."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests, self.faults = {}, [], defaultdict(deque)
        self.stalled = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def publish(self, content, version=OLD, target=HERE):
        path = f"/v{version}/onnxruntime-linux-{PROCESSORS[target][1]}-{version}.tgz"
        self.files[path] = content
        return path


def with_fault(environment, libraries, fault, point):
    """The environment, with `KILL_AT` or `FULL_AT` in force."""
    # AddressSanitizer wants to be the first library that is loaded.
    checks = environment.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    faults = str(libraries.path("libfaults.so", FAULTS))
    return environment | {"LD_PRELOAD": faults, "ASAN_OPTIONS": checks, fault: str(point)}
