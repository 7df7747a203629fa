"""A record of each answer, for the owner. Keeping one never delays or costs an answer."""
