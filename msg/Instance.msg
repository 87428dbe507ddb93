# One object, as one batch saw it. Geometry is in the frame of the InstanceArray.

# The object's id in the map, or 0 if it did not enter the map.
# Instances share an id where the map knows them to be parts of one object.
uint32 id
# The noun that fits it best.
string label
# From 0 to 1: the probability of the label.
float32 confidence
# The centre of its seen surface, in metres.
geometry_msgs/Point centroid
# A box around its seen surface.
Box box
# Of unit length, in the space of InstanceArray.embedding_model.
float32[] embedding
# One for each view that sees it.
Mask[] masks
