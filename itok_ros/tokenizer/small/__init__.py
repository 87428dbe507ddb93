"""The default model: narrow decoders on frozen DINOv2-S features and measured depth."""
