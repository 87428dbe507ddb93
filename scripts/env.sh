# Source this from the repository's root, in bash: the virtual environment, ROS and the messages.
# It uses apt's ROS where there is one, and else the ROS wheels in the virtual environment.

apt_ros=
for distro in "${ROS_DISTRO:-jazzy}" jazzy kilted humble; do
  if [ -f "/opt/ros/$distro/setup.bash" ]; then
    apt_ros=/opt/ros/$distro
    break
  fi
done

if [ -n "$apt_ros" ]; then
  source "$apt_ros/setup.bash"
else
  export AMENT_PREFIX_PATH=$PWD/.venv CMAKE_PREFIX_PATH=$PWD/.venv
fi
if [ -f .venv/bin/activate ]; then source .venv/bin/activate; fi
if [ -f install/local_setup.bash ]; then source install/local_setup.bash; fi
# The sources come before colcon's copy of them, so that an edit needs no build.
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH}
