/**:
  ros__parameters:
    estimator: auto  # auto, posenet or structure
    backend: auto  # auto, tensorrt, torch or onnxruntime
    storey: ""  # The name of the storey that the camera is on, if known.
    map_frame: map  # The name under which the site frame is published.
    base_frame: base_link  # Needs the camera's mount on /tf_static. "" is a hand-held camera, in body axes.
