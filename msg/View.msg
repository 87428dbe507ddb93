# One keyframe of a batch.

# The stamp and frame of the image, as the camera published it.
std_msgs/Header header
# Its name in the `cameras` parameter; empty if there is one camera.
string camera
# The optical frame (x right, y down, z forward), in the frame of the InstanceArray.
geometry_msgs/Pose pose
# The width of the published image, in pixels.
uint32 width
# Its height, in pixels.
uint32 height
# Row-major pinhole intrinsics, in pixels, of the image with its lens distortion taken out.
float64[9] k
# False if an earlier batch held this view too: batches overlap.
bool is_new
