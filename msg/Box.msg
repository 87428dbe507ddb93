# An oriented box, in the frame of the message that holds it.

# The centre, and the box's axes. Its z axis points up, and its x axis is the longer level side.
geometry_msgs/Pose pose
# Full side lengths along those axes, in metres.
geometry_msgs/Vector3 size
