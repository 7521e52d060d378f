"""What can be done, and the workspace it is done to. Internal to harness-bridge."""
