import sys

from ramet.daemon.cli.main import main

sys.exit(main())
