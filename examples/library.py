"""The library without ROS: python3 examples/library.py SCENE_FOLDER "red mug" """

import sys
from pathlib import Path

from itok_ros.pipeline import Pipeline
from itok_ros.sensors.recording import open_recording
from itok_ros.settings import Settings

recording = open_recording(Path(sys.argv[1]))
pipeline = Pipeline(Settings(up=recording.up or Settings.up))
for batch in pipeline.run(recording):
    print(f"{len(batch.instances)} instances in {len(batch.scene.views)} views")
for match in pipeline.query(sys.argv[2]):
    print(match.object.id, match.object.label, match.object.centroid.round(2), match.score)
