#!/bin/bash
# usage: install_ros.sh VENV
# Puts rclpy, Fast DDS and colcon into a virtual environment, for a machine that has no ROS (x86-64, Python 3.11).
set -euo pipefail
venv=$(cd "$1" && pwd)
tools=$(cd "$(dirname "$0")" && pwd)
export PATH=$venv/bin:$PATH AMENT_PREFIX_PATH=$venv CMAKE_PREFIX_PATH=$venv

pip install --quiet -r "$tools/requirements-ros.txt" 'cmake<4' 'setuptools<80'

# The wheels' CMake files name the Python of the machine that built them.
headers=$(python -c 'import sysconfig; print(sysconfig.get_path("include"))')
find "$venv/share" -name '*Export*.cmake' -exec sed -i -E \
    "s#/opt/python/cp[0-9]+-cp[0-9]+/include/python[0-9.]*#$headers#g; s#/opt/python/cp[0-9]+-cp[0-9]+#$venv#g" {} +

# No wheel has the message type of /tf_static.
cmake -S "$tools/tf2_msgs" -B "$venv/build/tf2_msgs" -Wno-dev -DBUILD_TESTING=OFF \
    -DCMAKE_INSTALL_PREFIX="$venv" -DPython3_EXECUTABLE="$venv/bin/python" >/dev/null
cmake --build "$venv/build/tf2_msgs" --target install >/dev/null
