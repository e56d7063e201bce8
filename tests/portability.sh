#!/usr/bin/env bash
# portability.sh FOLDER PYTEST: builds slabd as clusters would, with tools from conda-forge that it
# keeps in FOLDER, and runs the tests of the default launcher on each build.
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
FOLDER=$1
PYTEST=$2

install_tools() {
    local prefix=$FOLDER/$1 command=create
    shift
    [[ -d $prefix/conda-meta ]] && command=install
    micromamba "$command" --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "$@"
}

# Only the programs, and unoptimized: the question is whether they build and start.
build_with() {
    local prefix=$FOLDER/$1 cmake=$2 target=$3
    shift 3
    "$cmake" -S "$ROOT" -B "$prefix-build" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
        -DSLABD_WERROR=ON -DMPI_C_COMPILER="$prefix/bin/mpicc" "$@" >/dev/null
    "$cmake" --build "$prefix-build" --target slabd-ingest "$target"
}

test_with() {
    PATH=$FOLDER/$1/bin:$PATH SLABD_BIN=$FOLDER/$1-build/bin "$PYTEST" \
        "$ROOT/tests/interop/ingest/test_containers.py"
}

command -v micromamba >/dev/null || {
    echo "portability: micromamba must be on the PATH" >&2
    exit 1
}

echo "portability: glibc 2.28, CMake 3.20 and MPICH" >&2
old=$FOLDER/old
install_tools old sysroot_linux-64=2.28 cmake=3.20 gcc_linux-64=12 mpich pkg-config jansson \
    bzip2 expat gnutls libdeflate liblzma-devel libmicrohttpd libsqlite libunistring libzip lmdb \
    xxhash yaml zlib zstd
PATH=$old/bin:$PATH CC=x86_64-conda-linux-gnu-gcc build_with old "$old/bin/cmake" all \
    -DCMAKE_PREFIX_PATH="$old" -DCMAKE_C_STANDARD_LIBRARIES=-liconv # its iconv.h hides glibc's
test_with old

echo "portability: Open MPI 5" >&2
install_tools ompi5 openmpi=5
OMPI_CC=cc build_with ompi5 cmake slabd-ingest
cp "$FOLDER/old-build/bin/slabd" "$FOLDER/ompi5-build/bin/" # it has no MPI in it
test_with ompi5
