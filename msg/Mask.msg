# The pixels of one instance in one view, in the image as the camera published it.

# An index into InstanceArray.views.
uint8 view
# The smallest rectangle that holds the pixels.
sensor_msgs/RegionOfInterest roi
# A grey PNG of the size of `roi`: 255 on the instance and 0 elsewhere.
sensor_msgs/CompressedImage image
