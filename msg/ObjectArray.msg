# A snapshot of the whole map.

# When it was taken, and the world frame.
std_msgs/Header header
# False if nothing in the input gave a scale: lengths are then in an unknown unit, not metres.
bool metric
# Everything that is there now.
Object[] objects
