"""Objects from a robot's cameras, searchable by language."""

import os
import pkgutil

# The generated `msg` and `srv` packages live in the colcon install tree, not beside this file.
__path__ = pkgutil.extend_path(__path__, __name__)
__version__ = "0.3.0"

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
