# An object of the map, in a place where it is not.

# The object.
uint32 id
# The pose that its box would have, in the frame of the request, in metres.
geometry_msgs/Pose pose
