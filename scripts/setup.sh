#!/usr/bin/env bash
# `setup.sh python` fills .venv, and `setup.sh messages` builds into install/. `make setup` runs both.
set -eo pipefail
cd "$(dirname "$0")/.."
source scripts/env.sh

install_python() {
  local project=(--editable '.[demo,train,view,dev]' --config-settings editable_mode=compat)
  if [ -n "$apt_ros" ]; then
    # apt's rclpy works only with the system's Python, and its cv_bridge only with numpy 1.
    [ -x .venv/bin/pip ] || /usr/bin/python3 -m venv --system-site-packages .venv
    .venv/bin/pip install 'pip>=23.1'
    .venv/bin/pip install "${project[@]}" 'numpy<2' colcon-common-extensions
    return
  fi
  if [ "$(uname -sm)" != "Linux x86_64" ]; then
    echo "The ROS wheels are for x86_64 Linux only. Install ROS 2 under /opt/ros first." >&2
    exit 1
  fi
  [ -x .venv/bin/pip ] || "${PYTHON:-python3}" -m venv .venv
  .venv/bin/pip install 'pip>=23.1'
  .venv/bin/pip install "${project[@]}" --requirement scripts/ros-wheels.txt
  command -v cmake >/dev/null || .venv/bin/pip install 'cmake<4'
}

python_path() {
  python -c "import sysconfig; print(sysconfig.get_path('$1'))"
}

build() {
  python -m colcon --log-level error build --merge-install --paths "$@" --cmake-args \
    --no-warn-unused-cli --log-level=WARNING -Wno-dev -DCMAKE_INSTALL_MESSAGE=NEVER \
    -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF \
    -DBUILD_TESTING=OFF -DPython3_EXECUTABLE="$PWD/.venv/bin/python" |
    sed -E "/^(Compiling|Listing) /d"
}

rewrite() {
  { grep -rlZ --include='*.cmake' "$1" .venv/share || true; } | xargs -0r sed -i "s#$1#$2#g"
}

build_on_wheels() {
  # The wheels' CMake files name the paths of the machine that built them.
  rewrite '/opt/python/cp3[^/]*/include/python3[.0-9]*' "$(python_path include)"
  rewrite '/opt/python/cp3[^/]*/lib' "$PWD/.venv/lib"
  # CMake will not export an include folder inside the source tree, as numpy's is here.
  rewrite 'PUBLIC ${Python3_INCLUDE_DIRS}' 'PRIVATE ${Python3_INCLUDE_DIRS}'
  build . scripts/interfaces/*_msgs
  # With these, .venv/bin/itok and .venv/bin/pytest find the messages with nothing sourced.
  ln -sf "$PWD"/install/lib/*.so .venv/lib/
  echo "$PWD"/install/lib/python3*/site-packages >"$(python_path purelib)/itok_ros_messages.pth"
}

case "$1" in
  python) install_python ;;
  messages) if [ -n "$apt_ros" ]; then build .; else build_on_wheels; fi ;;
  *) echo "usage: $0 python|messages" >&2; exit 2 ;;
esac
