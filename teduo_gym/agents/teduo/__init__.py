"""TEDUO (Pouplin et al.): label transitions, solve each goal, and fine-tune a language model on the result."""
