"""The library without ROS: python3 examples/library.py SCENE_FOLDER "red mug" """

import sys
from pathlib import Path

from itok_ros.mapping.search import Query
from itok_ros.pipeline import Pipeline

from itok_ros.sensors.keyframes import KeyframePicker
from itok_ros.sensors.recording import open_recording
from itok_ros.settings import Settings

recording = open_recording(Path(sys.argv[1]))
settings = Settings(up=recording.up or Settings.up)
picker, pipeline = KeyframePicker(settings), Pipeline(settings)
for capture in recording:
    if keyframe := picker.offer(capture):
        pipeline.add(keyframe.frame)
pipeline.flush()
for match in pipeline.query(Query(sys.argv[2])):
    print(match.object.id, match.object.label, match.object.centroid.round(2), match.score)
