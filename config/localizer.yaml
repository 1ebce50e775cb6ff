/**:
  ros__parameters:
    estimator: auto  # auto or posenet
    backend: auto  # auto, tensorrt, torch or onnxruntime
    map_frame: map  # The name under which the site frame is published.
    base_frame: base_link  # Needs the camera's mount on /tf_static. "" is a hand-held camera, in body axes.
