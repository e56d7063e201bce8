#!/usr/bin/env bash
# Fails if a C file includes a header that its folder may not use, or a folder has grown too large.
# usage: check_includes.sh FOLDERS.TXT FILE...
# CMake writes FOLDERS.TXT. Each line is a folder, and then the others that it may use.
set -euo pipefail

awk -v most=25 '
function folder_of(path) { return sub("/[^/]*$", "", path) ? path : "" }
function fail(message) { print FILENAME ":" FNR ": " message; failed = 1 }
BEGIN {
    owners["microhttpd.h"] = " server/daemon "
    owners["lmdb.h"] = " store/core store/frames/import "
    owners["mpi.h"] = " store/ingest/worker clients/mpi cli "
}
NR == FNR { for (i = 1; i <= NF; i++) allowed[$1, $i] = 1; next }
FNR == 1 {
    folder = folder_of(FILENAME)
    if (!((folder, folder) in allowed)) fail("CMakeLists.txt does not list the folder " folder)
    if (FILENAME ~ /\.c$/ && ++count[folder] == most + 1) fail(folder " has over " most " C files")
    if ($0 !~ /^\/\*/) fail("open the file with a comment that says what it is for")
}
/^#include "/ {
    split($0, parts, "\"")
    used = folder_of(parts[2])
    if (used != "" && !((folder, used) in allowed)) fail(folder " may not use " used)
}
/^#include </ {
    split($0, parts, "[<>]")
    if (parts[2] in owners && !index(owners[parts[2]], " " folder " "))
        fail("only" owners[parts[2]] "may include " parts[2])
}
END { exit failed }
' "$@"
