# An EKF that publishes map -> odom from wheel odometry and the localizer's poses.
# Remap its set_pose to initialpose, so that it starts at the first sure answer and not at the origin.
ekf_filter_node:
  ros__parameters:
    two_d_mode: true
    map_frame: map  # The localizer's map_frame. set_pose in an unknown frame resets the filter to zero.
    odom_frame: odom
    base_link_frame: base_link  # The localizer's base_frame.
    world_frame: map
    # A pose is stamped with its image's time, and comes some tenths of a second later.
    smooth_lagged_data: true
    history_length: 2.0

    odom0: odom
    odom0_config: [false, false, false,  false, false, false,  true, true, false,  false, false, true,  false, false, false]

    pose0: localizer/pose
    pose0_config: [true, true, false,  false, false, true,  false, false, false,  false, false, false,  false, false, false]
    pose0_differential: false
    pose0_relative: false
