"""Depth from posed colour views, for cameras that measure none or leave holes."""
