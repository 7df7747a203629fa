"""Reading words, numbers and dates in any language, and the product's own sentences."""
