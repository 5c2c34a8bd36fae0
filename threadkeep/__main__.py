"""`python -m threadkeep`."""

from threadkeep.cli import main

if __name__ == "__main__":
    main()
