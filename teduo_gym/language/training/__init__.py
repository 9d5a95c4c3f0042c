"""Training the reader: `python -m teduo_gym.language.training --out FOLDER`."""
