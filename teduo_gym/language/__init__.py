"""The language-model interface, its back ends, and reading goals with it."""
