"""`python -m toolrouter`"""

from toolrouter.cli import main

if __name__ == "__main__":
    main()
