# shellcheck shell=bash
# Builds ortune's libraries into $prefix, from the system's source packages. So a release has the
# versions that the checkout is tested with, and their security patches. Sourced after toolchain.sh.
#
# Each recipe leaves out what ortune does not use, and all that is under the GPL.

: "${arch:?}" "${prefix:?}" "${triple:?}" "${work:?}"
# What the packages hold beside ortune's own files.
bundled=$work/$arch/bundled
apt=$work/$arch/apt
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# In the order of building. Each has a function `recipe_NAME`, which runs in its source folder.
sources=(
  zlib xz-utils libzstd openssl curl libarchive fmtlib tomlplusplus cpuinfo icu libjpeg-turbo
  libpng1.6 kissfft pcre2 protobuf onnx utf8proc xxhash giflib libwebp tiff ffmpeg
)
# Only their headers are used, so the installed packages serve.
header_packages=("$(dpkg-query --search /usr/include/boost/version.hpp | cut -d: -f1)"
  libcli11-dev libheif-dev nlohmann-json3-dev)

with_cmake() {
  cmake -B out -DCMAKE_BUILD_TYPE=Release -DCMAKE_{C,CXX}_FLAGS_RELEASE= -DBUILD_SHARED_LIBS=OFF \
    -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR:PATH=lib "$@"
  cmake --build out --parallel "$jobs" --target install
}

# archive NAME COMMAND...: compiles the files on standard input into libNAME.a.
archive() {
  # shellcheck disable=SC2086
  xargs -P "$jobs" -n 4 "${@:2}" $CFLAGS -c
  "$AR" rcs "$prefix/lib/lib$1.a" ./*.o
}

# package_config MODULE LIBRARY
package_config() {
  printf 'Name: %s\nDescription:\nVersion: %s\nCflags: -I%s\nLibs: -L%s -l%s\n' "$1" "$version" \
    "$prefix/include" "$prefix/lib" "$2" >"$prefix/lib/pkgconfig/$1.pc"
}

# codec NAME MAJOR LIBRARY...: a shared library that ortune loads on first use. Its name differs
# from the system's, so that it is never handed to another library in the same process.
codec() {
  local file=lib$1-ortune.so.$2
  # shellcheck disable=SC2086
  "$CC" -shared -s -o "$bundled/lib/$file" $LDFLAGS -Wl,-soname,"$file",-Bsymbolic,-z,defs \
    -Wl,--whole-archive "-l$1" -Wl,--no-whole-archive "${@:3}"
}

recipe_zlib() {
  ./configure --prefix="$prefix" --static
  make -j "$jobs" libz.a
  make install
}

recipe_xz-utils() {
  ./configure --host="$triple" --prefix="$prefix" --disable-{shared,dependency-tracking,nls}
  make -j "$jobs" -C src/liblzma install
}

recipe_libzstd() {
  make -j "$jobs" -C lib install-{static,includes,pc} PREFIX="$prefix" ZSTD_LEGACY_SUPPORT=0
}

recipe_openssl() {
  # With no modules and no configuration, it loads nothing from the machine that it runs on.
  ./Configure "linux-$arch" --prefix="$prefix" --libdir=lib --openssldir=/etc/ssl \
    no-{shared,dso,module,engine,autoload-config,legacy,tests,ui-console,comp,dtls,srp,psk,cmp,cms} \
    no-{ct,ts,aria,bf,camellia,cast,idea,mdc2,rc2,rc4,seed,siphash,sm2,sm3,sm4,whirlpool,ec2m}
  make -j "$jobs" install_dev
}

recipe_curl() {
  # ortune looks for the certificates elsewhere if this file is missing.
  with_cmake -DHTTP_ONLY=ON -DBUILD_CURL_EXE=OFF -DCURL_USE_OPENSSL=ON -DCURL_USE_LIB{PSL,SSH2}=OFF \
    -DCURL_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt -DCURL_CA_PATH=none -DENABLE_MANUAL=OFF \
    -DCURL_DISABLE_OPENSSL_AUTO_LOAD_CONFIG=ON -DHAVE_POLL_FINE=1 -DHAVE_POLL_FINE_EXITCODE=0
}

recipe_libarchive() {
  with_cmake -DENABLE_{TAR,CAT,CPIO,TEST,ACL,XATTR,WERROR}=OFF \
    -DENABLE_{BZip2,LIBB2,LZ4,LZO,NETTLE,OPENSSL,LIBXML2,EXPAT,PCREPOSIX}=OFF
  rm -f "$prefix"/lib/libarchive.so*
}

recipe_fmtlib() { with_cmake -DFMT_{DOC,TEST}=OFF; }

recipe_tomlplusplus() { with_cmake; }

recipe_cpuinfo() {
  with_cmake -DCPUINFO_BUILD_{TOOLS,UNIT_TESTS,MOCK_TESTS,BENCHMARKS}=OFF -DCPUINFO_LOG_LEVEL=none
  echo "Libs.private: -lclog" >>"$prefix/lib/pkgconfig/libcpuinfo.pc"
}

# Character properties and the Unicode encodings are compiled in, so ICU's 30 MB of data stay out.
recipe_icu() {
  printf '%s\n' source/{common,stubdata}/*.cpp | archive icuuc "$CXX" -Isource/common \
    -DU_{COMMON,STATIC}_IMPLEMENTATION \
    -DUCONFIG_NO_{FILE_IO,LEGACY_CONVERSION,BREAK_ITERATION,IDNA,SERVICE}=1
  cp -r source/common/unicode "$prefix/include"
  package_config icu-uc icuuc
}

recipe_libjpeg-turbo() { with_cmake -DENABLE_SHARED=OFF -DWITH_TURBOJPEG=OFF -DREQUIRE_SIMD=ON; }

recipe_libpng1.6() { with_cmake -DPNG_{SHARED,TESTS,EXECUTABLES}=OFF; }

recipe_kissfft() { with_cmake -DKISSFFT_STATIC=ON -DKISSFFT_{TEST,TOOLS}=OFF; }

recipe_pcre2() {
  with_cmake -DPCRE2_BUILD_{PCRE2_8,PCRE2GREP,TESTS}=OFF -DPCRE2_{BUILD_PCRE2_32,SUPPORT_JIT}=ON
}

recipe_protobuf() { with_cmake -Dprotobuf_{BUILD_TESTS,BUILD_PROTOC_BINARIES,WITH_ZLIB}=OFF; }

recipe_onnx() {
  sed -i /LITE_RUNTIME/d onnx/onnx-ml.proto # As in Debian's own build.
  protoc --cpp_out=. onnx/onnx-ml.proto
  echo onnx/onnx-ml.pb.cc | archive onnx_proto "$CXX" -I.
  install -Dt "$prefix/include/onnx" onnx/{onnx_pb.h,onnx-ml.pb.h}
}

recipe_utf8proc() {
  echo utf8proc.c | archive utf8proc "$CC"
  cp utf8proc.h "$prefix/include"
  package_config libutf8proc utf8proc
}

recipe_xxhash() {
  local names=(xxhash)
  [[ $arch != x86_64 ]] || names+=(xxh_x86dispatch)
  printf '%s.c\n' "${names[@]}" | archive xxhash "$CC"
  cp "${names[@]/%/.h}" "$prefix/include"
  package_config libxxhash xxhash
}

recipe_giflib() {
  printf '%s.c\n' dgif_lib gifalloc gif_err openbsd-reallocarray | archive gif "$CC"
  cp gif_lib.h "$prefix/include"
  codec gif 7
}

recipe_libwebp() {
  with_cmake -DWEBP_BUILD_{ANIM_UTILS,CWEBP,DWEBP,GIF2WEBP,IMG2WEBP,VWEBP,WEBPINFO,WEBPMUX,EXTRAS}=OFF
  codec webpdemux 2 -lwebp -lm -pthread
}

# JBIG's library is under the GPL.
recipe_tiff() {
  with_cmake -Dtiff-{tools,tests,contrib,docs}=OFF -D{cxx,jbig,lerc,libdeflate,jpeg12}=OFF
  codec tiff 6 -lwebp -lzstd -llzma -ljpeg -lz -lm -pthread
}

# Every container and every audio decoder. Without --enable-gpl, all of it is under the LGPL.
recipe_ffmpeg() {
  local audio name file
  audio=$(sed -n '/^\/\* audio codecs/,/^\/\* subtitles/s/^extern.* ff_\(.*\)_decoder;/\1/p' \
    libavcodec/allcodecs.c | paste -sd,)
  ./configure --prefix="$prefix" --build-suffix=-ortune --enable-shared --disable-static \
    --enable-cross-compile --cross-prefix="$triple-" --arch="$arch" --target-os=linux --host-cc=cc \
    --pkg-config=pkg-config --optflags=-O2 --disable-{autodetect,everything,programs,doc,debug} \
    --disable-{avdevice,avfilter,swscale,network} --enable-{zlib,demuxers,parsers} \
    --enable-decoder="$audio,bmp"
  make -j "$jobs" install
  for name in avformat avcodec avutil swresample; do
    file=$(patchelf --print-soname "$prefix/lib/lib$name-ortune.so")
    cp "$prefix/lib/$file" "$bundled/lib"
    patchelf --set-rpath "\$ORIGIN" "$bundled/lib/$file"
    ln -sf "lib$name-ortune.pc" "$prefix/lib/pkgconfig/lib$name.pc"
  done
}

# apt-get, with lists of its own for the source packages of the system's repositories.
apt_sources() {
  apt-get -qq -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts=- \
    -o Dir::State::Lists="$apt/lists" -o Dir::Cache="$apt" -o APT::Sandbox::User=root "$@"
}

# A library is built again when its recipe, its source package or an earlier library has changed.
build_libraries() {
  local name file key folder=$work/$arch/source stamps=$work/$arch/built
  key=$(declare -f with_cmake archive package_config codec)
  mkdir -p "$apt/lists/partial" "$apt/downloads" "$stamps" "$bundled"/{lib,licences}
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
    sort -u >"$apt/sources.list"
  apt_sources update
  : >"$bundled/licences/SOURCES"

  for name in "${sources[@]}"; do
    file=$(apt_sources source --print-uris "$name" | awk '$2 ~ /\.dsc$/ { print $2 }')
    key=$({ echo "$key $file $CFLAGS" && declare -f "recipe_$name"; } | sha256sum)
    echo "$file" >>"$bundled/licences/SOURCES"
    [[ $(cat "$stamps/$name" 2>/dev/null) != "$key" ]] || continue

    echo "building $name for $arch" >&2
    rm -rf "$folder" "${stamps:?}/$name"
    (cd "$apt/downloads" && apt_sources source --download-only "$name")
    dpkg-source --no-copy --extract "$apt/downloads/$file" "$folder" &>/dev/null
    cp "$folder/debian/copyright" "$bundled/licences/$name"
    (
      cd "$folder" || exit
      version=${file#*_} && version=${version%%-*}
      CFLAGS="$CFLAGS -O2 -DNDEBUG -D_FORTIFY_SOURCE=2 -I$prefix/include -ffile-prefix-map=$folder=."
      export CXXFLAGS=$CFLAGS
      trap 'tail -n 40 "$stamps/$name.log" >&3' EXIT
      "recipe_$name"
      trap - EXIT
    ) 3>&2 &>"$stamps/$name.log"
    echo "$key" >"$stamps/$name"
  done
  rm -rf "$folder"

  for name in "${header_packages[@]}"; do
    cp "/usr/share/doc/$name/copyright" "$bundled/licences/$name"
  done
  cp -a /usr/include/{boost,CLI,nlohmann} "$prefix/include"
  dpkg-query --listfiles libheif-dev | grep '\.h$' | xargs install -pDt "$prefix/include/libheif"
  mkdir -p "$prefix/share/cmake" "$prefix/lib/host/cmake"
  cp -a /usr/share/cmake/{CLI11,nlohmann_json} "$prefix/share/cmake"
  cp -a /usr/lib/*/cmake/[Bb]oost* "$prefix/lib/host/cmake"
  # The LGPL asks that the source be offered with the binaries.
  (mkdir -p "$apt/offered" && cd "$apt/offered" && rm -f ./* && apt_sources source --download-only ffmpeg)
  # Debian's notices refer to these for the licences' texts.
  cp /usr/share/common-licenses/{Apache-2.0,BSD,LGPL-2.1,LGPL-3,GPL-3} "$bundled/licences"
}
