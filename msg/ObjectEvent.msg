# One change to the map.

uint8 APPEARED=1
uint8 MOVED=2
uint8 GONE=3
uint8 MERGED=4

# When the change was seen, and the world frame.
std_msgs/Header header
# One of the constants above.
uint8 kind
# The object that changed.
uint32 id
# For MERGED, the id that it goes by from now on. Otherwise 0.
uint32 successor_id
# Its centroid, or the last one if it is gone, in metres.
geometry_msgs/Point position
