import sys

from constrained_dpsg.cli import main

sys.exit(main())
