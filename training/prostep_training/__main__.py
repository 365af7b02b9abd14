"""`prostep-train` as a module, which is what `accelerate launch -m prostep_training` needs."""

import sys

from prostep_training.cli import main

sys.exit(main())
