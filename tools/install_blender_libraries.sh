#!/bin/sh
# usage: install_blender_libraries.sh PYTHON_WITH_BPY
# bpy links to X11 and OpenGL even without a screen, and a server or a container may lack them.
set -eu
packages="libx11-6 libxrender1 libxxf86vm1 libxfixes3 libxi6 libxkbcommon0 libsm6 libgl1"
"$1" -c 'import bpy' 2>/dev/null && exit
if [ "$(id -u)" != 0 ]; then
    echo "Blender needs system libraries. Run: sudo apt-get install $packages" >&2
    exit 1
fi
apt-get update -qq
apt-get install -y -qq $packages
"$1" -c 'import bpy'
