"""Camera poses, up to scale, from colour alone."""
