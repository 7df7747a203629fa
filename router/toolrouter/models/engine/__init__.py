"""The embedded model: choosing it, downloading it, and running it in llama.cpp."""
