"""Step 3: the language model that is fine-tuned on the teachers' plans."""
