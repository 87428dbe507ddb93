"""Object, text and image embeddings in one space."""
