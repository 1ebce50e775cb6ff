from bimloc_ros.cli import main

main()
