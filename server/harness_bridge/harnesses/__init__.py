"""The installed harness programs: discover, verify, attach and follow them."""
