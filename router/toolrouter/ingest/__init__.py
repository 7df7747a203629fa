"""Reading folders and sites into the index, and keeping it in step with them."""
