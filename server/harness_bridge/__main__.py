from harness_bridge.cli import main

main()
