"""InsTok3D as released (arXiv 2606.29513). Attribute names are those of its checkpoints."""
