# shellcheck shell=bash
# conda-forge's GCC for glibc 2.28, aimed at $arch. Sourced, with $root and $arch set.

glibc=2.28
case ${arch:?} in
  x86_64) conda_platform=linux-64 ;;
  aarch64) conda_platform=linux-aarch64 ;;
  *) echo "unknown architecture '$arch': use x86_64 or aarch64" >&2 && exit 2 ;;
esac

work=${root:?}/.cache/release
tools=$work/tools-$arch
prefix=$work/$arch/prefix
triple=$arch-conda-linux-gnu
sysroot=$tools/$triple/sysroot
packages=("gxx_impl_$conda_platform=14.3" "sysroot_$conda_platform=$glibc" python=3.10 pip)
if [[ $arch == "$(uname -m)" ]]; then packages+=(nasm); else packages+=(qemu-execve-aarch64=10); fi

if [[ $(cat "$tools/packages" 2>/dev/null) != "${packages[*]}" ]]; then
  rm -rf "$tools" "${work:?}/$arch"
  micromamba create --yes --quiet --prefix "$tools" --override-channels --channel conda-forge \
    "${packages[@]}" </dev/null >&2
  # Otherwise every binary would search this folder for its libraries.
  sed -i -E "s|%\{!static:-rpath [^}]*\}||" "$tools"/lib/gcc/"$triple"/*/specs
  echo "${packages[*]}" >"$tools/packages"
fi

export PATH=$PATH:$tools/bin
export CC=$triple-gcc CXX=$triple-g++ AR=$triple-ar RANLIB=$triple-ranlib STRIP=$triple-strip
export CFLAGS="-fPIC -ffunction-sections -fdata-sections -fstack-protector-strong"
export CXXFLAGS=$CFLAGS
export LDFLAGS="-L$prefix/lib -Wl,--gc-sections,-z,relro,-z,now"
export PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig:$prefix/share/pkgconfig PKG_CONFIG_PATH=
export CMAKE_GENERATOR=Ninja CMAKE_TOOLCHAIN_FILE=$work/$arch/toolchain.cmake

mkdir -p "$prefix"/{include,lib/pkgconfig}
{
  if [[ $arch != "$(uname -m)" ]]; then
    echo "set(CMAKE_SYSTEM_NAME Linux)"
    echo "set(CMAKE_SYSTEM_PROCESSOR $arch)"
    echo "set(CMAKE_CROSSCOMPILING_EMULATOR $tools/bin/qemu-execve-$arch -L $sysroot"
    echo "    -E LD_LIBRARY_PATH=$(dirname "$("$CXX" -print-file-name=libstdc++.so.6)"))"
  fi
  echo "set(CMAKE_PREFIX_PATH $prefix)"
  echo "set(CMAKE_FIND_ROOT_PATH $prefix $sysroot)"
  for kind in LIBRARY INCLUDE PACKAGE; do echo "set(CMAKE_FIND_ROOT_PATH_MODE_$kind ONLY)"; done
  echo "set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)"
  echo "set(PKG_CONFIG_ARGN --static)"
} >"$CMAKE_TOOLCHAIN_FILE"
