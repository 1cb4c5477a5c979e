import sys

from pyirt.cli.main import main

sys.exit(main())
