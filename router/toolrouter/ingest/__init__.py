"""Reading folders and sites into the knowledge base, and keeping it in step with them."""
