# For localization_slam_toolbox_node; the mapping nodes do not read initialpose.
# Run `bimloc align` with the occupancy map that was saved from this pose graph.
slam_toolbox:
  ros__parameters:
    mode: localization
    map_file_name: my_pose_graph  # Without its extension.
    map_start_pose: [0.0, 0.0, 0.0]  # The graph is not loaded without one. initialpose replaces it.
    map_frame: map
    odom_frame: odom
    base_frame: base_link  # The localizer's base_frame.
    scan_topic: /scan
    correlation_search_space_dimension: 1.0  # The default of 0.5 finds a pose only within ±0.25 m.
