#!/usr/bin/env bash
# use_installation.sh PREFIX [QGIS_PROCESS]
# A new user's first minutes with an installation. scripts/package-check runs this in each kind.
set -euo pipefail
HOME=$(mktemp -d)
export HOME
trap 'rm -rf "$HOME"' EXIT
cd
# A copy, since QGIS writes statistics beside what it loads.
scene=$HOME/ortho.tif
cp "$1/share/doc/frednet/samples/ortho.tif" "$scene"

same_as_first() {
    diff <(gdalinfo -checksum first.tif | grep -m 1 Checksum=) <(gdalinfo -checksum "$1" | grep -m 1 Checksum=)
    echo "$1 is the same map"
}

frednet --version
gdal_translate -q -oo GSD=NATIVE "FREDNET:$scene" first.tif
gdalinfo -mm first.tif | awk -F '[=,]' '/Computed Min/ { print; several = $2 < $3 } END { exit !several }'
frednet map "$scene" command.tif --gsd NATIVE --quiet
same_as_first command.tif
frednet map "$scene" picture.png --gsd NATIVE --quiet

[ $# -gt 1 ] || exit 0
export QT_QPA_PLATFORM=offscreen XDG_RUNTIME_DIR=$HOME
"$2" plugins enable frednet
"$2" run frednet:map -- "INPUT=$scene" GSD=NATIVE "OUTPUT=$HOME/qgis.tif"
same_as_first qgis.tif
