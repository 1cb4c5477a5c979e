import sys

from pyirt.cli.main import script

sys.exit(script())
