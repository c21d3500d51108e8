# Libraries come from the system's packages. A missing one stops here with the command to get it.

function(ortune_require found what apt brew)
  if(NOT found)
    message(FATAL_ERROR "${what} was not found. Run ./dev build, or install it with:\n"
                        "  sudo apt-get install ${apt}    (Debian, Ubuntu)\n"
                        "  brew install ${brew}    (macOS)")
  endif()
endfunction()

macro(ortune_find_package name apt brew)
  find_package(${name} ${ARGN} QUIET)
  ortune_require("${${name}_FOUND}" ${name} ${apt} ${brew})
endmacro()

macro(ortune_find_module name module apt brew)
  pkg_check_modules(${name} QUIET IMPORTED_TARGET GLOBAL ${module})
  ortune_require("${${name}_FOUND}" ${module} ${apt} ${brew})
endmacro()

find_package(Threads REQUIRED)
ortune_find_package(PkgConfig pkg-config pkgconf)
ortune_find_package(Boost libboost-dev boost 1.74 CONFIG)
ortune_find_package(CLI11 libcli11-dev cli11)
ortune_find_package(fmt libfmt-dev fmt)
ortune_find_package(nlohmann_json nlohmann-json3-dev nlohmann-json 3.11)
ortune_find_package(CURL libcurl4-openssl-dev curl 7.85)
ortune_find_package(OpenSSL libssl-dev openssl COMPONENTS Crypto)
ortune_find_package(tomlplusplus libtomlplusplus-dev tomlplusplus 3.3)
ortune_find_package(ZLIB zlib1g-dev zlib)
ortune_find_module(archive libarchive libarchive-dev libarchive)
ortune_find_module(cpuinfo libcpuinfo libcpuinfo-dev cpuinfo)
ortune_find_module(icu icu-uc>=72 libicu-dev icu4c)
ortune_find_module(jpeg libjpeg libjpeg-dev jpeg-turbo)
ortune_find_module(png libpng>=1.6.32 libpng-dev libpng)
ortune_find_module(kissfft kissfft-float libkissfft-dev kissfft)
ortune_find_module(pcre2 libpcre2-32>=10.40 libpcre2-dev pcre2)
ortune_find_module(protobuf protobuf libprotobuf-dev protobuf)
ortune_find_module(utf8proc libutf8proc libutf8proc-dev utf8proc)
ortune_find_module(xxhash libxxhash libxxhash-dev xxhash)

# These are loaded when a file needs them, so the build takes only their headers.
ortune_find_module(avformat libavformat>=59.27 libavformat-dev ffmpeg)
ortune_find_module(swresample libswresample libswresample-dev ffmpeg)
ortune_find_module(tiff libtiff-4>=4.5 libtiff-dev libtiff)
ortune_find_module(webp libwebpdemux libwebp-dev webp)
find_path(ORTUNE_GIF_INCLUDE gif_lib.h)
ortune_require("${ORTUNE_GIF_INCLUDE}" giflib libgif-dev giflib)
find_path(ORTUNE_HEIF_INCLUDE libheif/heif.h)
ortune_require("${ORTUNE_HEIF_INCLUDE}" libheif libheif-dev libheif)
add_library(ortune_codec_headers INTERFACE)
target_include_directories(ortune_codec_headers SYSTEM INTERFACE
  ${avformat_INCLUDE_DIRS} ${swresample_INCLUDE_DIRS} ${tiff_INCLUDE_DIRS}
  ${webp_INCLUDE_DIRS} ${ORTUNE_GIF_INCLUDE} ${ORTUNE_HEIF_INCLUDE})

# Only ONNX's messages are used. Debian's CMake package for it names files that it does not ship.
find_library(ORTUNE_ONNX_PROTO onnx_proto)
find_path(ORTUNE_ONNX_INCLUDE onnx/onnx_pb.h)
ortune_require("${ORTUNE_ONNX_PROTO}" ONNX libonnx-dev onnx)
ortune_require("${ORTUNE_ONNX_INCLUDE}" ONNX libonnx-dev onnx)
add_library(ortune::onnx_proto UNKNOWN IMPORTED)
set_target_properties(ortune::onnx_proto PROPERTIES
  IMPORTED_LOCATION ${ORTUNE_ONNX_PROTO}
  INTERFACE_INCLUDE_DIRECTORIES ${ORTUNE_ONNX_INCLUDE}
  INTERFACE_COMPILE_DEFINITIONS "ONNX_NAMESPACE=onnx;ONNX_ML=1"
  INTERFACE_LINK_LIBRARIES PkgConfig::protobuf)
