"""The main job: its options, its folder and its five stages."""
