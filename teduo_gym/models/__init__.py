"""The language-model protocol and its back ends."""
