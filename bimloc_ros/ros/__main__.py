from bimloc_ros.ros.node import main

main()
