"""Run the command line as `python -m cellaccord`."""

from .cli import main

if __name__ == "__main__":
    main()
