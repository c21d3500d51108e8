#!/usr/bin/env bash
# build.sh ARCH FOLDER: the wheel and the archive for any Linux with glibc 2.28.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
arch=$1
mkdir -p "$2"
output=$(cd "$2" && pwd)
# shellcheck source=scripts/release/toolchain.sh
source "$root/scripts/release/toolchain.sh"
# shellcheck source=scripts/release/libraries.sh
source "$root/scripts/release/libraries.sh"
build_libraries

# Old systems have an old libstdc++, so each binary holds what it needs of the compiler's. They must
# still share the thread's exceptions with each other and with the program. This stub makes them take
# that state from the system's library.
stub=$prefix/lib/libshared_exceptions.so
if [[ ! -f $stub ]]; then
  echo 'void __cxa_get_globals(void) {} void __cxa_get_globals_fast(void) {}' |
    "$CC" -x c - -shared -fPIC -o "$stub" -Wl,-soname,libstdc++.so.6 \
      -Wl,--version-script=<(echo 'CXXABI_1.3 { __cxa_get_globals*; };')
fi
LDFLAGS+=" -static-libstdc++ -Wl,--exclude-libs,ALL,--no-as-needed,$stub,--as-needed -pthread"

cp "$(python -m nanobind --include_dir)"/../../nanobind-*-info/licenses/LICENSE \
  "$bundled/licences/nanobind"

export CMAKE_CXX_COMPILER_LAUNCHER=ccache
settings=(
  -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE="-O2 -DNDEBUG" -DCMAKE_INSTALL_LIBDIR=lib
  -DORTUNE_BUILD_TESTS=false -DORTUNE_OPTIMIZE_BY_LAYER=true -DORTUNE_BUNDLED="$bundled"
  -DBoost_DIR="$(dirname "$prefix"/lib/host/cmake/Boost-*/BoostConfig.cmake)"
)
# The two differ only in how they are linked and installed, so they share a build folder.
build=$work/$arch/build
cmake -S "$root" -B "$build" --fresh --log-level=WARNING "${settings[@]}" >&2
cmake --build "$build" --parallel "$jobs" >&2
cpack --config "$build/CPackConfig.cmake" -G TGZ -B "$build/packages" >&2
mv -v "$build"/packages/*.tar.gz "$output"

tar -cf "$output/ffmpeg-source-$arch.tar" -C "$apt/offered" . -C "$root" scripts/release

wheels=$work/$arch/wheels
rm -rf "$wheels"
_PYTHON_HOST_PLATFORM=linux-$arch "$tools/bin/python" -m pip wheel --no-deps -w "$wheels" "$root" \
  -C build-dir="$build" "${settings[@]/#/-Ccmake.args=}" >&2
# auditwheel tags the wheel by what it needs. With any other tag than this, the move fails.
auditwheel repair -w "$wheels/checked" "$wheels"/*.whl
mv -v "$wheels"/checked/*"manylinux_${glibc/./_}_$arch.whl" "$output"
