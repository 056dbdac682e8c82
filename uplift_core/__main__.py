from uplift_core.cli import main

main()
